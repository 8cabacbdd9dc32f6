weft-perf(1) "" "Weft"

; SPDX-License-Identifier: BSD-3-Clause
; The manual page of weft-perf, for scdoc.

# NAME

weft-perf - measure the latency and bandwidth of Weft's operations

# SYNOPSIS

*weft-perf* *--local* [_OPTION_]...

*weft-perf* *--listen* _ADDR_:_PORT_ [*--cpus* _B_] [*--json*]

*weft-perf* *--connect* _ADDR_:_PORT_ [_OPTION_]...

# DESCRIPTION

Runs one test between two processes. The client chooses the test and keeps the
time. By default both sides poll, so give each a core of its own.

A number may end in K, M or G, for powers of 1024.

# OPTIONS

*--local*
	Fork a peer on this host.

*--listen* _ADDR_:_PORT_
	Run the test of one client, then exit. An empty _ADDR_ is every address, and
	port 0 is any free one. The address is printed on standard error.

*--connect* _ADDR_:_PORT_
	Be that client. It keeps trying for 5 seconds while nothing listens.

*--test* _TEST_
	What to measure; see *TESTS*. The default is *tag_lat*.

*--size* _N_
	Bytes in a message; 8 by default. Atomics have 4 bytes if this is 4, and
	otherwise 8.

*--iterations* _N_
	Timed iterations. The default is 100000 for latency and 1000000 for
	bandwidth, or as many as move 2 GiB if that is fewer.

*--warmup* _N_
	Iterations before those; by default a tenth as many, up to 10000.

*--window* _N_
	Operations in progress in a bandwidth test; 64 by default.

*--threads* _N_
	Workers in each process, up to 256, each with its own thread and connection;
	1 by default.

*--cpus* _A_,_B_
	Pin the client to CPU _A_ and the server to CPU _B_. With threads, list a CPU
	for each of the client's and then for each of the server's. Between hosts,
	one side's alone will do.

*--protocol* *auto*|*eager*|*rendezvous*
	Force a protocol on tagged and active messages.

*--memory* *allocated*|*registered*
	The target of remote memory access: memory that Weft allocates, which a peer
	on the same host maps (the default), or ordinary memory that is registered.

*--touch*
	Write each buffer before it is sent, and read it after it is received.

*--rotate* _N_
	Take buffers in turn from _N_ bytes, so that they leave the cache; 0 by
	default, for one buffer.

*--thread-safe*
	Use thread-safe workers.

*--sleep*
	Poll only for the time that the setting *wait_spin* gives, and then sleep.

*--validate*
	Check every byte of a pattern that changes with each message. The checking
	is timed too.

*--remap*
	Free and reallocate the buffers between messages, which exposes a stale
	registration to validation.

*--json*
	Print the result as one JSON object, and no progress.

*--version*
	Print the version.

*-h*, *--help*
	Print a summary of the options.

# TESTS

*tag_lat*, *am_lat*, *stream_lat*, *put_lat*
	A tagged message, an active message, stream data or a put goes to the peer,
	and one comes back. The latency is half of the round trip.

*get_lat*, *fadd_lat*, *cswap_lat*
	One get, fetch-and-add or compare-and-swap, to its completion.

*tag_bw*, *am_bw*, *stream_bw*, *put_bw*, *get_bw*
	A window of operations stays in progress until the last byte is confirmed.
	The latency is the interval between messages at the sender.

The result names the transports that carried the timed data, and gives the mean,
median and 99th percentile of the latency, the bandwidth and the message rate.

# ENVIRONMENT

Every setting of *weft.conf*(5) can be given as a variable.

# EXIT STATUS

0 on success, 1 for a failure at run time such as a lost peer or a wrong byte, 2
for wrong usage or a wrong setting.

# EXAMPLES

```
weft-perf --local --test tag_lat --cpus 0,1
WEFT_TRANSPORTS=tcp weft-perf --local --test put_bw --size 1M

server$ weft-perf --listen :7000
client$ weft-perf --connect server:7000 --test tag_bw --size 1M
```

# SEE ALSO

*weft-info*(1), *weft-io-demo*(1), *weft.conf*(5), and _tools.md_ in Weft's
documentation for the method and the JSON fields.
