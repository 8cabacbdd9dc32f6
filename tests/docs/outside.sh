# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Cases on the examples that are built outside the tree: the key-value store and the plugin.

# build_example OUTPUT SOURCE [OPTION...]
build_example() {
    local compiler=(cc) flags
    [[ $2 != *.cpp ]] || compiler=(c++ -std=c++20)
    read -ra flags < <(pkg-config --cflags --libs weft)
    expect 0 "${compiler[@]}" -Wall -Wextra -Wno-missing-field-initializers -Werror -o "$1" \
        "${top:?}/examples/$2" "${@:3}" "${flags[@]}"
}

the_store_builds() {
    local source
    for source in {server,client}.{c,cpp}; do
        build_example "kv-${source/./-}" "kv/$source"
    done
    build_example idler ../tests/docs/idler.c
}

# start_store LANGUAGE: sets `address` and `server`. The server ends with the case.
start_store() {
    local port
    exec 3< <(exec "./kv-server-$1" 127.0.0.1:0 2>server.log)
    server=$!
    trap 'kill "$server" 2>/dev/null || true' EXIT
    read -r -t 60 -u 3 _ _ _ port || fail "the server did not start: $(cat server.log)"
    address=127.0.0.1:$port
}

# ask STATUS LANGUAGE VERB KEY
ask() {
    expect "$1" timeout 60 "./kv-client-$2" "$address" "${@:3}"
}

# stores_and_fetches PUTTER GETTER: values on both sides of each eager limit, and the longest.
stores_and_fetches() {
    local length
    for length in 0 1 40000 70000 4194304; do
        head -c "$length" /dev/urandom >value
        ask 0 "$1" put 'a key' <value
        ask 0 "$2" get 'a key'
        cmp out value || fail "$length bytes came back changed"
    done
    head -c 4194305 /dev/zero | ask 1 "$1" put 'a key'
    has err '^no room$'
    ask 0 "$2" get 'a key'
    cmp out value || fail "a refused put changed the value"
    ask 1 "$2" get 'a'
    has err '^no such key$'
}

# deletes DELETER GETTER: one key goes, and those put before and after it stay.
deletes() {
    local key
    for key in before gone after; do
        ask 0 "$2" put "$key" <<<"$key"
    done
    ask 0 "$1" delete gone
    ask 1 "$1" delete gone
    has err '^no such key$'
    ask 1 "$2" get gone
    for key in before after; do
        ask 0 "$2" get "$key"
        has out "^$key$"
    done
}

# serves_both_clients LANGUAGE
serves_both_clients() {
    local client
    start_store "$1"
    WEFT_TRANSPORTS=shm stores_and_fetches c cpp
    WEFT_TRANSPORTS=tcp stores_and_fetches cpp c
    [ ! -s server.log ] || fail "the server complained: $(cat server.log)"
    for client in c cpp; do
        ask 1 "$client" get "$(printf '%2049s' key)"
        has err 'header has at most 2048 bytes'
    done
    ask 0 c get 'a key'
    deletes c cpp
    deletes cpp c
}

# ended PID STATUS
ended() {
    local status=0
    timeout 60 tail -s 0.02 --pid="$1" -f /dev/null || fail "process $1 does not end"
    wait "$1" || status=$?
    [ "$status" = "$2" ] || fail "exit status $status, not $2: $(cat server.log)"
}

# start_idler: sets `idler`, a client that has been answered. Descriptor 4 then tells its fate.
start_idler() {
    exec 4< <(exec ./idler "$address")
    idler=$!
    idler_says answered
}

idler_says() {
    local line=
    read -r -t 60 -u 4 line || true
    [ "$line" = "$1" ] || fail "the idle client said \"$line\", not \"$1\""
}

# ends_well LANGUAGE: the server outlives a killed client, and stops in order. Its death is an error.
ends_well() {
    start_store "$1"
    start_idler
    kill -KILL "$idler"
    ended "$idler" 137
    start_idler
    ask 0 c put key <<<value
    kill -TERM "$server"
    idler_says closed
    ended "$server" 0
    has server.log "^peer .*:[0-9]+"
    [ "$(wc -l <server.log)" = 1 ] || fail "the server complained: $(cat server.log)"

    start_store "$1"
    start_idler
    kill -KILL "$server"
    idler_says lost
    ended "$server" 137
    ask 1 "$1" get key
    has err 'cannot connect'
}

the_c_server_ends_well() {
    ends_well c
}

the_cpp_server_ends_well() {
    ends_well cpp
}

the_c_server_serves_both_clients() {
    serves_both_clients c
}

the_cpp_server_serves_both_clients() {
    serves_both_clients cpp
}

# It carries every kind of operation, sleeps, fills up, and notices a dead peer.
the_plugin_runs_the_examples() {
    local name
    export WEFT_PLUGIN_PATH=$PWD WEFT_TRANSPORTS=seqpacket
    expect 0 cc -Wall -Wextra -Werror -shared -fPIC -Wl,--no-undefined "-I${prefix:?}/include" \
        "$top/examples/plugin/seqpacket.c" -o libweft-seqpacket.so
    WEFT_SEQPACKET_EAGER_LIMIT=1K expect 0 "$prefix/bin/weft-info" --config
    has out '^WEFT_SEQPACKET_EAGER_LIMIT +1K +environment'
    for name in 01-tags 02-active-messages 03-streams 04-put-get 05-atomics 06-epoll 07-dead-peer; do
        build_example "$name" "$name.c"
        expect 0 timeout 60 "./$name"
        diff -u "$top/tests/examples/expected/$name.txt" out || fail "$name printed something else"
    done
    expect 0 timeout 60 "$prefix/bin/weft-perf" --local --test tag_bw --size 1M --iterations 20 \
        --warmup 2 --validate --json
    json '.transports == ["seqpacket"]'
}
