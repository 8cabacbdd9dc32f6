// SPDX-License-Identifier: BSD-3-Clause
// What is behind a Device. Only this folder includes it.
#pragma once

#include "plugins/verbs/events.hpp"
#include "support/fd.hpp"

#include <atomic>
#include <span>

namespace weft::verbs {

class OpenDevice;

struct Region : Registration, Hook<Region> {
    std::shared_ptr<OpenDevice> device;
    ibv_mr *mr = nullptr; ///< Null once the device has been let go.
};

/// A subscriber's mailbox, under its device's lock.
struct Events::State : Hook<Events::State> {
    std::shared_ptr<OpenDevice> device;
    Fd set;  ///< An epoll set of the bell, and of the device's descriptors until it is gone.
    Fd bell; ///< Readable while there are `events`, or `device_gone` is owed.
    std::vector<Event> events;
    bool told_of_end = false;

    void post(const Event &event);
};

/// The kernel tells of the removal of an adapter, and takes its objects away. That of a software
/// device it keeps silent about, and it blocks whoever asked for it until every user has closed the
/// device. So this watches for its entry in sysfs to go, and lets go of a device that is gone as
/// soon as the plugins have destroyed their objects, whatever registrations the core still has.
class OpenDevice final : public Device, public std::enable_shared_from_this<OpenDevice> {
public:
    static std::shared_ptr<OpenDevice> open(ibv_device &handle);
    static OpenDevice &behind(const Device &device) {
        return const_cast<OpenDevice &>(static_cast<const OpenDevice &>(device));
    }

    /// Only open() calls it, under hold_forks().
    explicit OpenDevice(ibv_device &handle);
    ~OpenDevice();

    /// Counts the verbs objects, and the calls, that need the device's file.
    void add_user() noexcept;
    void remove_user() noexcept;

    /// The references that the core has as a weft_domain_t.
    void lend();
    void take_back() noexcept;

    std::unique_ptr<Region> make_region(void *address, std::size_t length, std::uint64_t access);
    void end_region(Region &region) noexcept;
    void prefetch(Region &region, void *address, std::size_t length, weft_advice_t advice);

    void subscribe(Events::State &mailbox);
    void unsubscribe(Events::State &mailbox) noexcept;
    std::vector<Event> collect(Events::State &mailbox);

    /// Looks whether it has been removed, and if so tells the subscribers.
    void check_presence();

private:
    friend class Device;

    /// Makes a call count as a user.
    struct Use {
        explicit Use(OpenDevice &used) : device(used) { device.add_user(); }
        Use(const Use &) = delete;
        ~Use() { device.remove_user(); }
        OpenDevice &device;
    };

    void start();
    void close() noexcept;
    void watch_for_removal();
    [[nodiscard]] std::uint64_t sysfs_identity() const;
    /// Whether the kernel has removed any RDMA device.
    bool read_hotplug();
    void read_events();
    /// `how` is a literal, to follow the name.
    void mark_gone(const char *how) noexcept;
    void let_go_if_unused(std::unique_lock<std::mutex> lock) noexcept;

    const unsigned generation_;
    std::uint64_t identity_ = 0;
    bool atomics_on_demand_ = false;
    std::atomic<bool> gone_{false};
    Fd hotplug_; ///< Readable when the kernel has added or removed any device.

    std::mutex mutex_; ///< For the rest.
    List<Events::State, Events::State> mailboxes_;
    List<Region, Region> regions_;
    std::size_t users_ = 0;
    std::size_t loans_ = 0;
    std::shared_ptr<OpenDevice> lent_;
    const char *how_gone_ = "";
    bool let_go_ = false;
};

/// The devices that libibverbs has a driver for at this moment.
class DeviceList {
public:
    DeviceList();
    DeviceList(const DeviceList &) = delete;
    DeviceList &operator=(const DeviceList &) = delete;
    ~DeviceList();

    [[nodiscard]] std::span<ibv_device *> devices() const { return {list_, count_}; }

private:
    ibv_device **list_;
    std::size_t count_ = 0;
};

/// librdmacm closes its own copy of a removed device only when it lists the devices again, and that
/// opens all the others. So this does nothing until it has once been needed.
void relist_for_cm();

/// Fills in the calls of a weft_domain_t.
void set_domain_calls(weft_domain_t &domain);

/// Throws for a registration of `length` bytes that failed.
[[noreturn]] void fail_to_register(const Device &device, std::size_t length, int code);

} // namespace weft::verbs
