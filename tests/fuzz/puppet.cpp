// SPDX-License-Identifier: BSD-3-Clause
// The puppet's table. It checks what the core sends, and notes the ids in it.
#include "fuzz/puppet.hpp"

#include "core/endpoint/address.hpp"
#include "support/plugin_calls.hpp"

#include <netinet/in.h>
#include <unistd.h>

struct weft_parked {};

namespace weft::test {
namespace {

Puppet *latest_puppet = nullptr;
const sockaddr_in far_end{AF_INET, htons(7000), {htonl(0xc0000201)}};

Puppet &puppet_of(weft_port_t *port) {
    return *static_cast<Puppet *>(port);
}

void learn(Puppet &puppet, std::uint64_t value) {
    constexpr std::size_t most = 64;
    if (std::ranges::count(puppet.known, value) == 0 && puppet.known.size() < most) {
        puppet.known.push_back(value);
    }
}

void learn_from(Puppet &puppet, Bytes header, Pieces payload) {
    const wire::Type type = Reader(header).read<wire::Lead>().type;
    if (type == wire::Type::hello || type == wire::Type::welcome) {
        Reader fields(bytes_at(payload[0].iov_base, payload[0].iov_len));
        CHECK(fields.read<wire::Field>() == wire::Field::identity);
        learn(puppet, Reader(fields.take_counted()).read<wire::Identity>().token);
    } else if (type == wire::Type::refuse) {
        puppet.refusal.assign(static_cast<const char *>(payload[0].iov_base), payload[0].iov_len);
    } else if (type == wire::Type::offer) {
        learn(puppet, Reader(header).read<wire::Offer>().transfer);
    } else if (header.size() == sizeof(wire::Rma) && wire::is_ordered(type)) {
        learn(puppet, Reader(header).read<wire::Rma>().transfer);
    }
}

weft_status_t take_frame(weft_link_t *raw, const void *header, std::size_t header_length,
                         const iovec *pieces, std::size_t count) {
    auto &link = *static_cast<PuppetLink *>(raw);
    if (link.full || link.state != PuppetLink::State::up) {
        link.refused = true;
        return WEFT_ERR_BUSY;
    }
    guarded([&] {
        const Pieces payload(pieces, count);
        CHECK(is_header_length(header_length) && count <= WEFT_FRAME_MAX_IOV);
        CHECK_LE(total_length(payload), link.max_payload);
        static std::array<std::byte, 64 * KiB> copy; // So that a sanitizer sees each byte read.
        for (const iovec &piece : payload) {
            copy_bytes(copy.data(), piece.iov_base, piece.iov_len);
        }
        learn_from(*link.port, bytes_at(header, header_length), payload);
    });
    if ((link.flags & WEFT_LINK_SENDS_AT_ONCE) != 0) {
        return WEFT_OK;
    }
    ++link.gathered;
    return WEFT_IN_PROGRESS;
}

void remove_link(weft_link_t *raw) {
    static_cast<PuppetLink *>(raw)->port->links.remove_if(
        [raw](const PuppetLink &link) { return &link == raw; });
}

struct PuppetListening : weft_listening_t {
    Puppet *port;
};

constexpr weft_plugin_t puppet_table{
    .abi = WEFT_PLUGIN_ABI,
    .size = sizeof(weft_plugin_t),
    .name = "puppet",
    .summary = "Events from a script, for tests",
    .priority = 1,
    .probe =
        [](void (*found)(void *, const char *), void *arg, weft_reason_t *) {
            found(arg, "memory");
            return WEFT_OK;
        },
    .open =
        [](const weft_port_params_t *params, weft_port_t **port, weft_reason_t *) {
            *port = latest_puppet = new Puppet{{"port", 4, -1}, params->host};
            return WEFT_OK;
        },
    .close =
        [](weft_port_t *port) {
            guarded([port] { CHECK(puppet_of(port).links.empty()); });
            delete &puppet_of(port);
        },
    .poll =
        [](weft_port_t *port, unsigned) {
            if (const auto *cue = std::exchange(puppet_of(port).cue, nullptr)) {
                guarded(*cue);
            }
            return 0U;
        },
    .arm = [](weft_port_t *) { return WEFT_OK; },
    .connect =
        [](weft_port_t *port, const void *, std::size_t, unsigned path, weft_link_t **link,
           weft_reason_t *) {
            *link = &puppet_of(port).add_link(path, false);
            return WEFT_OK;
        },
    .retire = remove_link,
    .send = take_frame,
    .read =
        [](weft_link_t *, std::uint64_t address, const iovec *to, std::size_t count) {
            for (const iovec &piece : Pieces(to, count)) {
                std::memset(piece.iov_base, 1, piece.iov_len);
            }
            return address % 2 == 0 ? WEFT_OK : WEFT_ERR_ACCESS;
        },
    .revoke = [](weft_link_t *) {},
    .paths =
        [](weft_port_t *, const void *, std::size_t, weft_path_t *paths, std::size_t,
           weft_reason_t *) {
            paths[0] = {"left", 0};
            paths[1] = {"right", 0};
            return std::size_t{2};
        },
    .listen =
        [](weft_port_t *port, const sockaddr *, void *owner, weft_listening_t **listening,
           weft_reason_t *reason) {
            if (puppet_of(port).listen_status != WEFT_OK) {
                std::string_view("the test says so").copy(reason->text, sizeof reason->text);
                return puppet_of(port).listen_status;
            }
            puppet_of(port).listener = owner;
            *listening = new PuppetListening{{}, &puppet_of(port)};
            std::memcpy(&(*listening)->address, &far_end, sizeof far_end);
            return WEFT_OK;
        },
    .unlisten =
        [](weft_listening_t *raw) {
            auto *listening = static_cast<PuppetListening *>(raw);
            listening->port->listener = nullptr;
            delete listening;
        },
    .dial =
        [](weft_port_t *port, const sockaddr *, const sockaddr *, weft_link_t **link,
           weft_reason_t *) {
            *link = &puppet_of(port).add_link(0, true);
            return WEFT_OK;
        },
    .park =
        [](weft_link_t *link) {
            remove_link(link);
            return new weft_parked;
        },
    .adopt =
        [](weft_port_t *port, weft_parked_t *parked, weft_link_t **link, weft_reason_t *) {
            delete parked;
            PuppetLink &adopted = puppet_of(port).add_link(0, true);
            adopted.state = PuppetLink::State::up;
            *link = &adopted;
            return WEFT_OK;
        },
    .dismiss = [](weft_parked_t *parked, const void *, std::size_t, const void *,
                  std::size_t) { delete parked; },
    .abridge =
        [](const void *address, std::size_t length, void *abridged, std::size_t) {
            std::memcpy(abridged, address, length);
            return length;
        },
    .expand =
        [](const void *abridged, std::size_t length, void *address) {
            std::memcpy(address, abridged, length);
            return length;
        },
};

} // namespace

void PuppetLink::deliver(const Buffer &header, const Buffer &payload, bool in_place) {
    const weft_host_t &host = *port->host;
    void *place = in_place && !payload.empty()
                      ? host.place(this, header.data(), header.size(), payload.size())
                      : nullptr;
    const void *bytes = payload.empty() ? header.data() : payload.data();
    if (place != nullptr) {
        std::memcpy(place, std::exchange(bytes, nullptr), payload.size());
    }
    host.frame(this, header.data(), header.size(), bytes, payload.size());
}

void Puppet::act(const std::function<void()> &event) {
    cue = &event;
    weft_worker_progress(worker);
}

PuppetLink &Puppet::add_link(std::uint8_t traits, bool through_listener) {
    PuppetLink &link = links.emplace_back();
    link.port = this;
    link.device = traits % 2 == 0 ? "left" : "right";
    link.remote = "a script";
    link.flags = traits >> 1 & (WEFT_LINK_SENDS_AT_ONCE | WEFT_LINK_READS | WEFT_LINK_LOCAL |
                                WEFT_LINK_SETUP_ONLY);
    link.max_payload = traits < 128 ? WEFT_FRAME_MIN_PAYLOAD : 64 * KiB;
    link.eager_limit = 16 * KiB;
    link.read_minimum = 100;
    if (through_listener) {
        link.local_address = link.remote_address = reinterpret_cast<const sockaddr *>(&far_end);
    }
    return link;
}

PuppetLink &Puppet::accept(std::uint8_t traits, bool through_listener) {
    PuppetLink &link = add_link(traits, through_listener);
    link.state = PuppetLink::State::up;
    link.listener = through_listener ? listener : nullptr;
    CHECK_OK(host->incoming(host, &link));
    return link;
}

Buffer Puppet::address_of(std::uint64_t peer) const {
    const void *own = nullptr;
    std::size_t length = 0;
    CHECK_OK(weft_worker_address(worker, &own, &length));
    Buffer packed = as_buffer(bytes_at(own, length));
    std::memcpy(&packed[offsetof(Address::Header, worker)], &peer, sizeof peer);
    return packed;
}

Writer Puppet::fields(const wire::Identity &identity, std::uint32_t generation,
                      bool failover) const {
    Writer out;
    add_field(out, wire::Field::identity, identity);
    add_field(out, wire::Field::credit, wire::Credits{MiB, 100, MiB, 20'000, 4});
    add_field(out, wire::Field::eager, wire::EagerLimits{MiB, MiB});
    add_field(out, wire::Field::link,
              wire::LinkTerms{10'000 * milliseconds, generation, 1, failover});
    out.write(wire::Field::address);
    out.append_counted(as_bytes(address_of(identity.worker)));
    return out;
}

PuppetContext::PuppetContext(const std::string &callers) {
    const char *build = std::getenv("abs_top_builddir");
    const std::string folder = std::string(build != nullptr ? build : ".") + "/tests/fuzz/.libs";
    const std::string path = "PLUGIN_PATH=" + folder;
    const std::string connect_by = "CONNECT_BY=" + callers;
    const std::array<const char *, 11> settings{
        path.c_str(),        "TRANSPORTS=puppet",   connect_by.c_str(),
        "DEVICES=all",       "LOG_LEVEL=debug",     "AM_BUFFER=64K",
        "STREAM_BUFFER=64K", "UNEXPECTED_BYTES=2M", "UNEXPECTED_MESSAGES=256",
        "REPLAY_BUFFER=64K"};
    auto params = sized<weft_context_params_t>();
    params.settings = settings.data();
    params.log_handler = [](void *, weft_log_level_t, const char *line) {
        guarded([line] { check_is_text(line); });
        if (!echoed_log_level().empty()) {
            (void)std::fprintf(stderr, "%s\n", line);
        }
    };
    weft_context_t *context = nullptr;
    CHECK_OK(weft_context_create(&params, &context));
    handle_.reset(context, weft_context_destroy);
}

Puppet &PuppetContext::open(const weft_worker_params_t *params) const {
    weft_worker_t *worker = nullptr;
    CHECK_OK(weft_worker_create(*this, params, &worker));
    latest_puppet->worker = worker;
    latest_puppet->known.push_back(weft_worker_id(worker));
    return *latest_puppet;
}

} // namespace weft::test

extern "C" WEFT_API const weft_plugin_t *weft_puppet_table() {
    return &weft::test::puppet_table;
}
