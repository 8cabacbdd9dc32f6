// SPDX-License-Identifier: BSD-3-Clause
// The key-value server in C++, where continuations own the buffers of their operations.
#include "protocol.h"

#include <weft/weft.hpp>

#include <iostream>
#include <list>

namespace {

std::string key_of(weft::ActiveMessageRef request) {
    return {reinterpret_cast<const char *>(request.header().data()), request.header().size()};
}

// If this fails the client is gone, and its error handler deals with that.
void answer(weft::EndpointRef client, std::uint64_t verdict) {
    client.send({}, verdict).detach();
}

class Server {
public:
    explicit Server(const weft::SocketAddress &address)
        : listener_(worker_.listen(address, [this](weft::Caller caller) { accept(caller); })) {
        worker_.on_active_message(KV_PUT, [this](weft::ActiveMessageRef am) { put(am); });
        worker_.on_active_message(KV_GET, [this](weft::ActiveMessageRef am) { get(am); });
    }

    [[noreturn]] void run() const {
        std::cout << "listening on port " << listener_.address().port() << std::endl;
        for (;;) {
            worker_.wait();
        }
    }

private:
    // Shared with the gets that are sending it, which may outlast a later put.
    using Value = std::shared_ptr<std::string>;

    void accept(weft::Caller &caller) {
        // Runs however the client leaves, after the last completion of its endpoint.
        const auto forget = [this](weft::EndpointRef client, weft::Status status,
                                   std::string_view message) {
            if (status != WEFT_ERR_CLOSED) {
                std::cerr << message << '\n';
            }
            clients_.remove_if([client](weft::EndpointRef other) { return other == client; });
        };
        try {
            clients_.push_back(worker_.accept(caller, {.on_error = forget}));
        } catch (const weft::Error &error) {
            std::cerr << error.what() << '\n';
        }
    }

    void put(weft::ActiveMessageRef request) {
        const weft::EndpointRef client = request.reply();
        if (request.length() > KV_MAX_VALUE) {
            answer(client, KV_NO_ROOM); // A payload that is still with the sender never travels.
            return;
        }
        const auto value = std::make_shared<std::string>(request.length(), '\0');
        const auto store = [this, client, key = key_of(request), value](const weft::Result &got) {
            const bool fits = got.ok() && (table_.size() < KV_MAX_KEYS || table_.contains(key));
            if (fits) {
                table_[key] = value;
            }
            answer(client, fits ? KV_DONE : KV_NO_ROOM);
        };
        request.receive(*value).then(store).detach();
    }

    void get(weft::ActiveMessageRef request) {
        const auto found = table_.find(key_of(request));
        if (found == table_.end()) {
            answer(request.reply(), KV_MISSING);
            return;
        }
        const auto hold = [value = found->second](const weft::Result &) {};
        request.reply().send(*found->second, KV_DONE).then(hold).detach();
    }

    std::map<std::string, Value> table_;
    std::list<weft::Endpoint> clients_;
    weft::Worker worker_{weft::Context()};
    weft::Listener listener_;
};

} // namespace

int main(int argc, char **argv) try {
    if (argc != 2) {
        std::cerr << "usage: " << argv[0] << " ADDRESS:PORT\n";
        return 2;
    }
    Server(argv[1]).run();
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
