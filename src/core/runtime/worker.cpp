// SPDX-License-Identifier: BSD-3-Clause
// A worker's ports, the rare parts of its progress, and its end.
#include "core/runtime/worker.hpp"

#include "core/endpoint/path.hpp"

namespace weft {

Worker::Worker(std::shared_ptr<Context> owner, const weft_worker_params_t &params)
    : ContextShare{std::move(owner)}, Engine(context->config(), context->log()),
      Hub(*this, context->regions(), context->cache()),
      shared_((params.flags & (WEFT_WORKER_THREAD_SAFE | WEFT_WORKER_PROGRESS_THREAD)) != 0) {
    on_peer = params.on_peer;
    user_data = params.user_data;
    open_ports(params);
    if ((params.flags & WEFT_WORKER_PROGRESS_THREAD) != 0) {
        start_progress_thread();
    }
}

Worker::~Worker() {
    if (thread_.joinable()) {
        thread_.join();
    }
}

Port &Worker::open_port(const weft_plugin_t &plugin, const TransportChoice &choice) {
    auto port = std::make_unique<Port>();
    port->plugin = &plugin;
    port->board = this;
    port->setup_only = choice.plugin == nullptr;
    serve(*port);
    const weft_port_params_t opening{sizeof opening, port.get(), choice.settings,
                                     choice.devices.data(), choice.devices.size()};
    weft_reason_t reason{};
    if (const weft_status_t status = plugin.open(&opening, &port->raw, &reason);
        status != WEFT_OK) {
        throw Error(status, text("{}: {}", choice.name, reason.text));
    }
    pollers_.push_back({plugin.poll, port->raw});
    return *ports_.emplace_back(std::move(port));
}

void Worker::open_ports(const weft_worker_params_t &params) {
    choices_ = context->choose(params.transports, params.devices);
    // Never reallocated, as a callback may open a set-up port while the others are being polled.
    ports_.reserve(choices_.size());
    pollers_.reserve(choices_.size());
    Address address{id(), name(), {}};
    for (const TransportChoice &choice : choices_) {
        if (choice.plugin == nullptr) {
            if (!choice.only_sets_up()) {
                unopened_.push_back(text("{}: {}", choice.name, choice.reason));
            }
            continue;
        }
        try {
            const weft_port_t &raw = *open_port(*choice.plugin, choice).raw;
            const std::size_t length =
                std::min<std::size_t>(raw.address_length, WEFT_PORT_MAX_ADDRESS);
            address.entries.push_back(
                {choice.name, std::string(text_of(bytes_at(raw.address, length)))});
        } catch (const Error &error) {
            unopened_.emplace_back(error.what());
            log.print(WEFT_LOG_WARN, "cannot open {}", error.what());
        }
    }
    if (ports_.empty()) {
        raise(WEFT_ERR_UNSUPPORTED, "no transport could be opened{}", list_reasons(unopened_));
    }
    address_ = address.pack();
}

Port &Worker::setup_port(const weft_plugin_t &plugin) {
    for (const auto &port : ports_) {
        if (port->plugin == &plugin) {
            return *port;
        }
    }
    for (const TransportChoice &choice : choices_) {
        if (choice.excluded == &plugin) {
            Port &port = open_port(plugin, choice);
            add_to_event_set(port.raw->fd);
            return port;
        }
    }
    raise(WEFT_ERR_UNSUPPORTED, "{}: this worker could not open it", plugin.name);
}

Port *Worker::calling_port(const TransportChoice &choice, Words &reasons) {
    const weft_plugin_t *plugin = choice.plugin != nullptr ? choice.plugin : choice.excluded;
    const NameFilter &filter = config.connect_by;
    if (plugin != nullptr && plugin->listen == nullptr) {
        if (!filter.excludes() && filter.allows(choice.name)) {
            reasons.push_back(text("{}: it connects only by worker address", choice.name));
        }
    } else if (!filter.allows(choice.name)) {
        if (plugin != nullptr) {
            reasons.push_back(text("{}: it is excluded by {}", choice.name, filter.source()));
        }
    } else if (plugin == nullptr || (choice.only_sets_up() && choice.devices.empty())) {
        reasons.push_back(text("{}: {}", choice.name, choice.reason));
    } else {
        return &setup_port(*plugin);
    }
    return nullptr;
}

bool Worker::shares_a_device(const TransportChoice &choice) const {
    const Words devices(choice.devices.begin(), choice.devices.end());
    for (const TransportChoice &other : choices_) {
        for (const char *device : other.devices) {
            if (other.plugin != nullptr && contains(devices, device)) {
                return true;
            }
        }
    }
    return false;
}

const CallingPorts &Worker::calling_ports() {
    if (!calling_.listening.empty()) {
        return calling_;
    }
    CallingPorts found;
    Words reasons;
    for (const TransportChoice &choice : choices_) {
        if (Port *port = calling_port(choice, reasons)) {
            found.listening.push_back(port);
            // A link that only sets up is worth having first if data may follow on its device.
            // Else a link that can stay is, as it needs no second port to be open.
            const bool first = choice.only_sets_up() && shares_a_device(choice);
            found.dialling.insert(first ? found.dialling.begin() : found.dialling.end(), port);
        }
    }
    if (found.listening.empty()) {
        raise(WEFT_ERR_UNSUPPORTED, "no transport can connect by socket address{}",
              list_reasons(reasons));
    }
    return calling_ = std::move(found);
}

bool Worker::is_time_to_look() noexcept {
    // A caller that polls now and then has the clock read each time. One that spins is spared most.
    constexpr unsigned spinning = 256;
    constexpr unsigned stride = 16;
    // After this many empty polls a newcomer need not wait for the clock's next tick.
    constexpr unsigned idle_run = 8192;

    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    const bool ticked = now.tv_nsec != tick_.tv_nsec || now.tv_sec != tick_.tv_sec;
    tick_ = now;
    polls_in_tick_ = ticked ? 0 : polls_in_tick_ + 1;
    polls_until_check_ = polls_in_tick_ < spinning ? 1 : stride;
    const bool idle = std::exchange(activity_at_check_, activity) == activity;
    idle_polls_ = idle && !ticked && idle_polls_ < idle_run ? idle_polls_ + polls_until_check_ : 0;
    return ticked || idle_polls_ >= idle_run;
}

unsigned Worker::finish_progress(unsigned events, bool thorough) noexcept {
    past_ports = true;
    if (thorough) {
        events += timers.expire();
        context->cache().reap();
    }
    events += deliver_notices();
    events += run_tasks();
    events += deliver_notices();

    // A handshake is many short steps, and an imminent timer should not wait for the next tick.
    if (alert_until_ != TimePoint() || (thorough && timers.next() != TimePoint::max())) {
        const TimePoint now = Clock::now();
        alert_until_ = now < alert_until_ ? alert_until_ : TimePoint();
        if (alert_until_ != TimePoint() || timers.next() <= now) {
            poll_thoroughly();
        }
    }
    activity += events;
    if (destroyed) {
        shut_down();
    }
    progressing = past_ports = false;
    return events;
}

void Worker::destroy() noexcept {
    destroyed = true;
    ++activity;
    if (!progressing) {
        progressing = true;
        shut_down();
        progressing = false;
    }
}

void Worker::shut_down() noexcept {
    pollers_.clear();
    Hub::shut_down();
    // A callback can post nothing on a destroyed worker, so this ends.
    while (deliver_notices() != 0) {
    }
    tasks.clear();
}

void Worker::leave() noexcept {
    const bool outermost = !shared_ || lock_.outermost();
    if (shared_ && outermost) {
        settle_sleepers();
    }
    const bool unused = outermost && destroyed && !progressing && handles == 0;
    if (shared_) {
        lock_.unlock();
    }
    if (unused) {
        delete this;
    }
}

} // namespace weft
