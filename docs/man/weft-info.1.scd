weft-info(1) "" "Weft"

; SPDX-License-Identifier: BSD-3-Clause
; The manual page of weft-info, for scdoc.

# NAME

weft-info - show the transports, devices and settings of Weft

# SYNOPSIS

*weft-info* [*--config*] [*--json*]

# DESCRIPTION

The first line gives the version of the library that was loaded, and its flavour:
_release_, or _debug_ with assertions and trace logging.

Each installed transport follows, with its devices or the reason that it is not
used. It is _available_ if it can work on this machine, _not selected_ if the
settings exclude it, and otherwise _unavailable_. The last line names the memory
monitor that an application would get.

# OPTIONS

*--config*
	Print every setting with its value, origin and meaning. This also checks the
	configuration file.

*--json*
	Print one JSON object and nothing else. It has _version_, _flavor_, _plugins_
	and _memory_; _settings_ with *--config*; and _error_ after a failure.

*--version*
	Print the version.

*-h*, *--help*
	Print a summary of the options.

# ENVIRONMENT

Every setting of *weft.conf*(5) can be given as a variable.

# EXIT STATUS

0 on success, 1 if no transport is usable, 2 for wrong usage or a wrong setting.

# EXAMPLES

See whether a choice of devices leaves anything to work with:

```
WEFT_DEVICES=mlx5_0:1 weft-info
```

# SEE ALSO

*weft-perf*(1), *weft-io-demo*(1), *weft.conf*(5)
