// SPDX-License-Identifier: BSD-3-Clause
// The key-value server in C++, where continuations own the buffers of their operations.
#include "protocol.h"

#include <weft/weft.hpp>

#include <csignal>
#include <iostream>
#include <map>
#include <unordered_map>

namespace {

std::string key_of(weft::ActiveMessageRef request) {
    return std::string(weft::text_of(request.header()));
}

void report(weft::Status status, std::string_view message) {
    if (status != WEFT_OK && status != WEFT_ERR_CLOSED) {
        std::cerr << message << '\n';
    }
}

// While it lives, SIGINT and SIGTERM wake the worker. A signal alone does not end a wait.
class StopSignal {
public:
    explicit StopSignal(const weft::Worker &worker) {
        sleeper = &worker;
        handle([](int) {
            seen = 1;
            sleeper->wake();
        });
    }
    StopSignal(const StopSignal &) = delete;
    StopSignal &operator=(const StopSignal &) = delete;
    ~StopSignal() { handle(SIG_DFL); }

    explicit operator bool() const { return seen != 0; }

private:
    static void handle(void (*handler)(int)) {
        (void)std::signal(SIGINT, handler);
        (void)std::signal(SIGTERM, handler);
    }

    static inline const weft::Worker *sleeper = nullptr;
    static inline volatile std::sig_atomic_t seen = 0;
};

// If this fails the endpoint is closing or has ended, and the client learns of that.
void answer(weft::EndpointRef client, std::uint64_t verdict) {
    client.send({}, verdict).detach();
}

class Server {
public:
    explicit Server(const weft::SocketAddress &address)
        : listener_(worker_.listen(address, [this](weft::Caller caller) { accept(caller); })) {
        worker_.on_active_message(KV_PUT, [this](weft::ActiveMessageRef am) { put(am); });
        worker_.on_active_message(KV_GET, [this](weft::ActiveMessageRef am) { get(am); });
        worker_.on_active_message(KV_DELETE, [this](weft::ActiveMessageRef am) {
            answer(am.reply(), table_.erase(key_of(am)) != 0 ? KV_DONE : KV_MISSING);
        });
    }

    void run() const {
        const StopSignal stop(worker_);
        std::cout << "listening on port " << listener_.address().port() << std::endl;
        while (!stop) {
            worker_.wait();
        }
    }

    // Closes all at once, so that the clients that do not answer share one time-out. From then on
    // their error handlers do not run.
    void close() {
        listener_.reset();
        std::vector<weft::Request> closes;
        closes.reserve(clients_.size());
        for (const auto &[client, owner] : clients_) {
            closes.push_back(client.close({.timeout = std::chrono::seconds(KV_CLOSE_SECONDS)}));
        }
        for (const weft::Request &request : closes) {
            const weft::Result result = request.wait();
            report(result.status(), result.message());
        }
    }

private:
    // Shared with the gets that are sending it, which may outlast a later put.
    using Value = std::shared_ptr<std::string>;

    void accept(weft::Caller &caller) {
        // Runs however the client leaves, after the last completion of its endpoint.
        const auto forget = [this](weft::EndpointRef client, weft::Status status,
                                   std::string_view message) {
            report(status, message);
            clients_.erase(client);
        };
        try {
            weft::Endpoint owner = worker_.accept(caller, {.on_error = forget});
            const weft::EndpointRef client(owner.handle());
            clients_.emplace(client, std::move(owner));
        } catch (const weft::Error &error) {
            report(error.status(), error.what());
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
    std::unordered_map<weft::EndpointRef, weft::Endpoint> clients_;
    weft::Worker worker_{weft::Context()};
    weft::Listener listener_;
};

} // namespace

int main(int argc, char **argv) try {
    if (argc != 2) {
        std::cerr << "usage: " << argv[0] << " ADDRESS:PORT\n";
        return 2;
    }
    Server server(argv[1]);
    server.run();
    server.close();
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
