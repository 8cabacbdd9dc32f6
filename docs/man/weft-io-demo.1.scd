weft-io-demo(1) "" "Weft"

; SPDX-License-Identifier: BSD-3-Clause
; The manual page of weft-io-demo, for scdoc.

# NAME

weft-io-demo - put Weft under a storage-like load and check every byte

# SYNOPSIS

*weft-io-demo* *--listen* _ADDR_:_PORT_ [_OPTION_]...

*weft-io-demo* *--connect* _ADDR_:_PORT_ [_OPTION_]...

# DESCRIPTION

Each of the client's connections reads and writes the blocks of a volume at
random. The server checks what is written, and the client what is read. The
client reconnects by itself, and the check spans reconnections. Nothing is stored
on disk.

A size may end in K, M or G, for powers of 1024. Seconds may have a fraction.

# OPTIONS

## The server

*--listen* _ADDR_:_PORT_
	Serve until SIGTERM or SIGINT. An empty _ADDR_ is every address, and port 0 is
	any free one. The address is printed on standard error.

*--max-connections* _N_
	Reject clients beyond this; 16384 by default.

## The client

*--connect* _ADDR_:_PORT_
	The server, which need not be there yet.

*--connections* _N_
	Connections to keep open; 1 by default.

*--window* _N_
	Operations in progress on each, up to 128; 16 by default.

*--size* _MIN_:_MAX_
	Bytes in a block, up to 256M; 1:64K by default. One number fixes the size.

*--duration* _SECONDS_
	How long to start new operations; 10 by default.

*--churn* _SECONDS_
	Close and replace each connection about this often; 0 by default, for never.

*--abrupt*
	Churn by force. The abandoned operations count as errors.

*--seed* _N_
	The seed of the random choices; 1 by default.

## Both

*--memory* _BYTES_
	Buffers for the blocks that are on their way; 64M by default.

*--timeout* _SECONDS_
	Drop a connection on which an operation takes longer; 30 by default.

*--interval* _SECONDS_
	The time between lines of rates, or 0 for none; 1 by default.

*--json*
	End with one JSON object, and send the lines of rates to standard error.

*--version*
	Print the version.

*-h*, *--help*
	Print a summary of the options.

# ENVIRONMENT

Every setting of *weft.conf*(5) can be given as a variable.

# EXIT STATUS

The client exits with 0 if some operations succeeded and none mismatched, and
otherwise with 1; lost connections alone do not fail a run. The server exits with
0 when it is told to stop. Wrong usage or a wrong setting gives 2.

# EXAMPLES

```
server$ weft-io-demo --listen :7000
client$ weft-io-demo --connect server:7000 --connections 100
```

# SEE ALSO

*weft-info*(1), *weft-perf*(1), *weft.conf*(5), and _tools.md_ in Weft's
documentation for the JSON fields.
