// SPDX-License-Identifier: BSD-3-Clause
// The key-value client in C++: puts standard input under a key, prints its value, or deletes it.
#include "protocol.h"

#include <weft/weft.hpp>

#include <cstdio>
#include <iostream>

namespace {

std::string ask(const weft::SocketAddress &address, unsigned id, std::string_view key,
                std::string_view value) {
    const weft::Worker worker{weft::Context()};
    // The operations report the same failure. Without a handler it would be logged as well.
    const weft::Endpoint server = worker.connect(address, {.on_error = [](auto...) {}});

    // Naming the server ends the receive if the server dies. If the send throws, the receive is
    // aborted before its buffer goes.
    std::string answer(KV_MAX_VALUE, '\0');
    const weft::Request answered = worker.receive(server, answer, weft::any_tag);
    server.am_send(id, weft::bytes_of(key), value).wait().check();
    const weft::Result result = answered.wait().check();
    server.close().wait().check();

    if (result.tag() != KV_DONE) {
        throw std::runtime_error(result.tag() == KV_MISSING ? "no such key" : "no room");
    }
    answer.resize(result.length());
    return answer;
}

std::string read_value() {
    std::string value(KV_MAX_VALUE + 1, '\0'); // One more, so the server refuses a longer input.
    value.resize(std::fread(value.data(), 1, value.size(), stdin));
    if (std::ferror(stdin) != 0) {
        throw std::runtime_error("cannot read the value");
    }
    return value;
}

} // namespace

int main(int argc, char **argv) try {
    const std::string_view verb = argc == 4 ? argv[2] : "";
    if (verb == "put") {
        ask(argv[1], KV_PUT, argv[3], read_value());
    } else if (verb == "delete") {
        ask(argv[1], KV_DELETE, argv[3], {});
    } else if (verb != "get") {
        std::cerr << "usage: " << argv[0] << " HOST:PORT put|get|delete KEY\n";
        return 2;
    } else if (!(std::cout << ask(argv[1], KV_GET, argv[3], {}) << std::flush)) {
        throw std::runtime_error("cannot write the value");
    }
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
