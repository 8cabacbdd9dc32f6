// SPDX-License-Identifier: BSD-3-Clause
// Opens each device once for the process, explains its errors, and lets go of it when it is gone.
#include "plugins/verbs/fork.hpp"
#include "plugins/verbs/open_device.hpp"
#include "plugins/verbs/sysfs.hpp"
#include "support/random.hpp"

#include <algorithm>
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace weft::verbs {
namespace {

/// Bits of `device_cap_flags_ex` in the kernel's ABI, which older headers do not name.
[[maybe_unused]] constexpr std::uint64_t has_flush_global = 1ULL << 38;
[[maybe_unused]] constexpr std::uint64_t has_flush_persistent = 1ULL << 39;
[[maybe_unused]] constexpr std::uint64_t has_atomic_write = 1ULL << 40;

/// Under hold_forks().
std::vector<std::weak_ptr<OpenDevice>> &open_devices() {
    static auto *const devices = new std::vector<std::weak_ptr<OpenDevice>>;
    return *devices;
}

Capabilities capabilities_of(const ibv_device &handle, const ibv_device_attr_ex &attributes) {
    constexpr unsigned paged = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_WRITE;
    constexpr std::uint32_t soft_roce_vendor = 0xffffff;
    Capabilities can{};
    can.iwarp = handle.transport_type == IBV_TRANSPORT_IWARP;
    can.true_reads = attributes.orig_attr.vendor_id != soft_roce_vendor;
    can.shared_receive = attributes.orig_attr.max_srq > 0;
    // An adapter that also speaks RoCE may claim atomics, which are not in the base iWARP protocol.
    can.atomics = !can.iwarp && attributes.orig_attr.atomic_cap != IBV_ATOMIC_NONE;
    can.on_demand = (attributes.odp_caps.general_caps & IBV_ODP_SUPPORT) != 0 &&
                    (attributes.odp_caps.per_transport_caps.rc_odp_caps & paged) == paged;
#ifdef WEFT_HAVE_IBV_ATOMIC_WRITE
    can.atomic_write = (attributes.device_cap_flags_ex & has_atomic_write) != 0;
#endif
#ifdef WEFT_HAVE_IBV_FLUSH
    can.flush_visible = (attributes.device_cap_flags_ex & has_flush_global) != 0;
    can.flush_persistent = (attributes.device_cap_flags_ex & has_flush_persistent) != 0;
#endif
    return can;
}

bool is_open_here(const struct stat &node) {
    return std::ranges::any_of(list_directory("/proc/self/fd"), [&](const std::string &fd) {
        struct stat other {};
        return stat(("/proc/self/fd/" + fd).c_str(), &other) == 0 && S_ISCHR(other.st_mode) &&
               other.st_rdev == node.st_rdev;
    });
}

/// Whether librdmacm has every device open because of relist_for_cm().
std::atomic<bool> cm_has_all_devices{false};

} // namespace

void relist_for_cm() {
    if (cm_has_all_devices) {
        const auto lock = hold_forks();
        if (ibv_context **contexts = rdma_get_devices(nullptr)) {
            rdma_free_devices(contexts);
        }
    }
}

DeviceList::DeviceList() {
    const auto lock = hold_forks();
    int count = 0;
    list_ = ibv_get_device_list(&count);
    if (list_ == nullptr && errno != ENOSYS) {
        throw_errno("listing the RDMA devices");
    }
    count_ = list_ == nullptr ? 0 : count;
}

DeviceList::~DeviceList() {
    if (list_ != nullptr) {
        ibv_free_device_list(list_);
    }
}

std::shared_ptr<Device> Device::open(std::string_view name) {
    name = name.substr(0, name.find(':'));
    const DeviceList list;
    for (ibv_device *handle : list.devices()) {
        if (name == ibv_get_device_name(handle)) {
            return OpenDevice::open(*handle);
        }
    }
    throw Error(WEFT_ERR_UNREACHABLE,
                "there is no RDMA device " + std::string(name) + " (see `rdma link`)");
}

std::shared_ptr<Device> Device::of(ibv_context *foreign) {
    return OpenDevice::open(*foreign->device);
}

bool Device::gone() const {
    return OpenDevice::behind(*this).gone_.load(std::memory_order_acquire);
}

bool Device::inherited() const {
    return OpenDevice::behind(*this).generation_ != fork_generation();
}

void Device::fail(const std::string &what, int code) const {
    code = std::abs(code);
    OpenDevice::behind(*this).check_presence();
    if (gone()) {
        throw Error(WEFT_ERR_UNREACHABLE, what + ": " + name_ + " is gone (see `rdma link`)");
    }
    const std::string text = describe_errno(what + " on " + name_, code);
    if (rlimit limit{}; code == ENOMEM && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
                        limit.rlim_cur != RLIM_INFINITY) {
        throw Error(WEFT_ERR_LIMIT, text + "; the limit on locked memory is " +
                                        std::to_string(limit.rlim_cur) +
                                        " bytes (raise it with `ulimit -l`)");
    }
    switch (code) {
    case ENOMEM:
        throw Error(WEFT_ERR_NO_MEMORY, text);
    case EOPNOTSUPP:
        throw Error(WEFT_ERR_UNSUPPORTED, text);
    case ETIMEDOUT:
    case EHOSTUNREACH:
    case ENETUNREACH:
    case ENETDOWN:
    case ENODEV:
        throw Error(WEFT_ERR_UNREACHABLE, text + " (check the cable and `ip route`)");
    default:
        throw Error(WEFT_ERR_SYSTEM, text);
    }
}

unsigned remote_access_flags(const Device &device) {
    unsigned flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
    flags |= device.can().atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0;
#ifdef WEFT_HAVE_IBV_FLUSH
    flags |= device.can().flush_visible ? IBV_ACCESS_FLUSH_GLOBAL : 0;
    flags |= device.can().flush_persistent ? IBV_ACCESS_FLUSH_PERSISTENT : 0;
#endif
    return flags;
}

// libibverbs makes a new handle for a device that is added again, and a context keeps its handle.
std::shared_ptr<OpenDevice> OpenDevice::open(ibv_device &handle) {
    const auto lock = hold_forks();
    std::erase_if(open_devices(), [](const auto &entry) { return entry.expired(); });
    for (const auto &entry : open_devices()) {
        auto device = entry.lock();
        if (device && !device->inherited() && !device->gone() &&
            device->context_->device == &handle) {
            return device;
        }
    }
    auto device = std::make_shared<OpenDevice>(handle);
    open_devices().push_back(device);
    return device;
}

OpenDevice::OpenDevice(ibv_device &handle) : generation_(fork_generation()) {
    name_ = ibv_get_device_name(&handle);
    context_ = ibv_open_device(&handle);
    if (context_ == nullptr) {
        const int code = errno;
        throw Error(code == EMFILE ? WEFT_ERR_SYSTEM : WEFT_ERR_UNREACHABLE,
                    describe_errno("opening " + name_, code) +
                        (code == EMFILE ? std::string()
                                        : std::string(" (it needs access to /dev/infiniband/") +
                                              handle.dev_name + ")"));
    }
    try {
        start();
    } catch (...) {
        close();
        throw;
    }
}

void OpenDevice::start() {
    withhold_from_children(context_->cmd_fd);
    withhold_from_children(context_->async_fd);
    if (fcntl(context_->async_fd, F_SETFL, O_NONBLOCK) != 0) {
        fail("preparing for events");
    }
    ibv_device_attr_ex attributes{};
    if (const int code = ibv_query_device_ex(context_, nullptr, &attributes)) {
        fail("asking for the limits", code);
    }
    limits_ = attributes.orig_attr;
    can_ = capabilities_of(*context_->device, attributes);
    atomics_on_demand_ =
        (attributes.odp_caps.per_transport_caps.rc_odp_caps & IBV_ODP_SUPPORT_ATOMIC) != 0;
    pd_ = ibv_alloc_pd(context_);
    if (pd_ == nullptr) {
        fail("making a protection domain");
    }
    size = sizeof(weft_domain_t);
    id = random_id();
    device = name_.c_str();
    set_domain_calls(*this);
    watch_for_removal();
}

OpenDevice::~OpenDevice() {
    if (!inherited()) {
        close();
    }
}

void OpenDevice::close() noexcept {
    if (pd_ != nullptr) {
        ibv_dealloc_pd(pd_);
    }
    const auto lock = hold_forks();
    stop_withholding(context_->cmd_fd);
    stop_withholding(context_->async_fd);
    ibv_close_device(context_);
}

void OpenDevice::add_user() noexcept {
    if (!inherited()) {
        const std::lock_guard lock(mutex_);
        ++users_;
    }
}

void OpenDevice::remove_user() noexcept {
    if (!inherited()) {
        std::unique_lock lock(mutex_);
        --users_;
        let_go_if_unused(std::move(lock));
    }
}

// The context and the domain stay allocated, since plugins may still pass them to verbs.
void OpenDevice::let_go_if_unused(std::unique_lock<std::mutex> lock) noexcept {
    if (!gone() || users_ != 0 || std::exchange(let_go_, true)) {
        return;
    }
    while (Region *region = regions_.pop_front()) {
        ibv_dereg_mr(std::exchange(region->mr, nullptr));
    }
    struct stat node {};
    fstat(context_->cmd_fd, &node);
    make_void(context_->cmd_fd);
    make_void(context_->async_fd);
    lock.unlock();
    try {
        if (is_open_here(node)) {
            cm_has_all_devices = true;
            relist_for_cm();
        }
    } catch (const std::bad_alloc &) {
        // The removal then waits until librdmacm looks by itself.
    }
}

void OpenDevice::lend() {
    const std::lock_guard lock(mutex_);
    ++loans_;
    lent_ = shared_from_this();
}

void OpenDevice::take_back() noexcept {
    std::shared_ptr<OpenDevice> last;
    if (!inherited()) {
        const std::lock_guard lock(mutex_);
        if (--loans_ == 0) {
            last = std::move(lent_);
        }
    }
}

} // namespace weft::verbs
