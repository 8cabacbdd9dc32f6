weft.conf(5) "" "Weft"

; SPDX-License-Identifier: BSD-3-Clause
; The manual page of weft.conf, for scdoc.

# NAME

weft.conf - settings of the Weft communication library

# SYNOPSIS

@SYSCONFDIR@/weft.conf

# DESCRIPTION

A program reads its settings when it creates a Weft context. Each comes from the
first of these that names it:

. The program itself.
. The environment, in capitals and with a prefix: *WEFT_LOG_LEVEL* for
  *log_level*. Set-uid and set-gid programs ignore it.
. The file that *WEFT_CONFIG* names, or else this one.

A bad value is an error that says what is accepted. An unknown name is a warning,
unless it belongs to a transport that is not installed. *weft-info --config*
checks the file and prints the values in force.

# SYNTAX

Each entry is one line of _name_ = _value_. An empty value means the default. A
comment starts with # or ; at the start of a word. A section prefixes the names
after it, and *[core]* ends that.

```
transports = shm, tcp
devices = ^docker0
log_file = "/var/log/weft/%p.log"

[shm]
ring_slots = 1024   ; the same as shm_ring_slots
```

In a size, K, M and G are powers of 1024. A time needs its unit.

# SETTINGS

Each is shown with its default.

@SETTINGS@
# SEE ALSO

*weft-info*(1), *weft-perf*(1), *weft-io-demo*(1)
