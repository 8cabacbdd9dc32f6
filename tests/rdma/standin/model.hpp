// SPDX-License-Identifier: BSD-3-Clause
// The stand-in's objects. One lock covers them all, and a forked child starts with none.
#pragma once

#include "rdma/standin/standin.hpp"
#include "support/bytes.hpp"
#include "support/fd.hpp"

#pragma GCC visibility push(default)
#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>
#pragma GCC visibility pop

#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <sys/eventfd.h>
#include <unordered_set>

namespace weft::standin {

using Clock = std::chrono::steady_clock;

inline constexpr unsigned max_queue = 32768;
inline constexpr unsigned max_pieces = 30;
inline constexpr unsigned max_inline = 828;
inline constexpr unsigned max_reads = 16;
inline constexpr unsigned table_length = 4; ///< Of GIDs and of partition keys.

[[noreturn]] void broken(const char *rule, const char *what);

inline void require(bool holds, const char *rule, const char *what) {
    if (!holds) {
        broken(rule, what);
    }
}

/// What a call that makes an object returns when it fails.
inline std::nullptr_t refuse(int code) {
    errno = code;
    return nullptr;
}

struct Adapter : ibv_device {
    bool mlx5;
    bool roce;
    bool up;
    std::uint16_t lid;
    ibv_gid gid;

    [[nodiscard]] bool has_gid(unsigned index) const { return index == 0 || (roce && index == 2); }
    [[nodiscard]] ibv_gid gid_at(unsigned index) const {
        ibv_gid found = gid;
        found.raw[15] += roce && index == 2 ? 1 : 0;
        return found;
    }
};

/// Its descriptor is readable while it is not empty.
template <class Event> struct EventQueue {
    void push(const Event &event) {
        events.push_back(event);
        eventfd_write(signal.get(), 1);
    }

    Event pop() {
        const Event event = events.front();
        events.pop_front();
        lower(1);
        return event;
    }

    template <class Test> void drop(Test test) { lower(std::erase_if(events, test)); }

    void lower(std::size_t count) const {
        for (eventfd_t one = 0; count != 0; --count) {
            eventfd_read(signal.get(), &one);
        }
    }

    std::deque<Event> events;
    Fd signal = Fd::open("eventfd", [] { return eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE); });
};

/// Counts the objects that must be destroyed before this one.
struct Used {
    unsigned users = 0;
};

class Engine;

struct Context : verbs_context, Used {
    Adapter *adapter = nullptr;
    Features features;
    bool dead = false;
    Fd command = Fd::open("eventfd", [] { return eventfd(0, EFD_CLOEXEC); });
    EventQueue<ibv_async_event> queue;
    std::shared_ptr<Engine> engine;
};

struct Pd : ibv_pd, Used {};

struct Mr : ibv_mr {
    unsigned access = 0;
};

struct Ah : ibv_ah {
    ibv_ah_attr attributes{};
};

struct Channel : ibv_comp_channel, Used {
    EventQueue<ibv_cq *> queue;
};

struct Receive {
    std::uint64_t id;
    std::vector<ibv_sge> pieces;
};

/// As on mlx5, an entry stays taken until its completion has been polled.
struct ReceiveQueue {
    void post(ibv_pd *pd, const ibv_recv_wr *first);

    std::deque<Receive> waiting;
    unsigned taken = 0;
    unsigned depth = 0;
    unsigned pieces = 0;
};

struct Srq : ibv_srq, Used {
    ReceiveQueue queue;
};

struct Qp;

struct Completion {
    ibv_wc entry;
    Qp *qp;
    ReceiveQueue *source;  ///< Null for a send queue's.
    std::uint64_t through; ///< The send queue's entries up to this number become free.
};

struct Cq : ibv_cq, Used {
    enum class Armed : std::uint8_t { no, solicited, any };

    void push(const Completion &completion, bool solicited = false);

    std::deque<Completion> entries;
    Armed armed = Armed::no;
    unsigned unacknowledged = 0;
};

struct Request {
    std::uint64_t id = 0;
    std::uint64_t number = 0;
    ibv_wr_opcode opcode = IBV_WR_SEND;
    unsigned flags = 0;
    std::optional<std::uint32_t> immediate;
    std::uint64_t remote = 0;
    std::uint32_t rkey = 0;
    std::uint64_t operand = 0;
    std::uint64_t swap = 0;
    bool has_data = false;
    std::vector<ibv_sge> pieces;
    std::vector<std::byte> inlined;
    std::size_t length = 0;
    std::size_t moved = 0;
    std::optional<ibv_ah_attr> path;
    std::uint32_t target = 0;
    std::uint64_t key = 0; ///< The DC access key, or the Q_Key.
};

/// The start of a buffer that belongs to the device until its request's completion is polled.
struct Loan {
    std::uint64_t number;
    ibv_sge piece;
    std::array<std::byte, 16> start;
};

enum class Transport : std::uint8_t { dct, dci, ud };

struct Qp : ibv_qp_ex, mlx5dv_qp_ex {
    [[nodiscard]] Context &context() const;

    Transport transport = Transport::ud;
    ibv_qp_state actual = IBV_QPS_RESET; ///< `qp_base.state` is only what was last asked for.
    ibv_qp_attr attributes{};
    ibv_qp_cap cap{};
    std::uint64_t operations = 0; ///< IBV_QP_EX_WITH_*.
    std::uint64_t access_key = 0;
    bool signals_all = false;
    bool error_seen = false;
    ReceiveQueue receives;

    std::optional<std::vector<Request>> batch; ///< Between ibv_wr_start and ibv_wr_complete.
    std::deque<Request> requests;
    std::deque<Loan> loans;
    std::uint64_t posted = 0;
    std::uint64_t freed = 0;

    Fd socket;
    Health health = Health::sound;
    std::uint64_t awaited = 0; ///< The packet whose answer is due.
    Clock::time_point due;
    Clock::time_point last_moved;
    unsigned losses = 0;
    unsigned refusals = 0;
};

struct World {
    std::mutex mutex;
    std::unordered_set<const void *> objects;
    std::vector<Context *> contexts;
    std::map<std::uint32_t, Mr *> regions;
    std::map<std::uint32_t, Qp *> numbered;
    std::weak_ptr<Engine> engine;
    std::uint32_t last_key = 0;
    unsigned unacknowledged = 0; ///< Asynchronous events.
    bool short_of_memory = false;
    std::map<unsigned, Neighbour> neighbours; ///< By the index of the GID.
    std::condition_variable neighbours_changed;
    Counts counts{};
    World *parent = nullptr; ///< Only so that it does not count as a leak.
};

World &world();
const std::string &fabric_name();

[[nodiscard]] inline std::unique_lock<std::mutex> enter() {
    return std::unique_lock(world().mutex);
}

template <class Object, class Handle> Object &live(Handle *handle) {
    require(world().objects.contains(handle), "stale-handle",
            "the object is null, destroyed, or the parent process's");
    return *static_cast<Object *>(handle);
}

Context &context_of(ibv_context *context);
Qp &qp_of(ibv_qp *qp);

/// Waits for an event if the descriptor blocks. Otherwise false, with errno set.
bool await_event(int fd, std::unique_lock<std::mutex> &lock);

// resources.cpp
/// The region that has this key and covers the range with this access, or null.
const Mr *find_region(const ibv_pd *pd, std::uint32_t key, std::uint64_t address,
                      std::size_t length, unsigned access);
void require_registered(const ibv_pd *pd, const ibv_sge &piece, unsigned access);
void require_path(const Adapter &adapter, const ibv_ah_attr &path);
void provide_resources(Context &context);

// queue_pairs.cpp
void complete_send(Qp &qp, ibv_wc_status status);
void enter_error(Qp &qp);
void provide_queue_pairs(Context &context);

// posting.cpp
void provide_builders(Qp &qp);
void provide_posting(Context &context);
void return_loans(Qp &qp, std::uint64_t through);

} // namespace weft::standin
