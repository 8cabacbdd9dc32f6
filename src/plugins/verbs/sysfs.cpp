// SPDX-License-Identifier: BSD-3-Clause
// Reads bonds and NUMA nodes from sysfs.
#include "plugins/verbs/sysfs.hpp"

#include "support/fd.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <dirent.h>
#include <fcntl.h>
#include <memory>

namespace weft::verbs {
namespace {

constexpr unsigned max_stacked_interfaces = 8;

int read_number(const std::string &path, int otherwise) {
    const std::string text = read_small_file(path);
    std::from_chars(text.data(), text.data() + text.size(), otherwise);
    return otherwise;
}

/// Zero unless `folder` is that of a bond.
unsigned ports_of_bond(const std::string &folder) {
    const std::string mode = read_small_file(folder + "/bonding/mode");
    if (mode.empty()) {
        return 0;
    }
    if (mode.starts_with("active-backup")) {
        return 1;
    }
    unsigned members = 0;
    unsigned char previous = ' ';
    for (const unsigned char c : read_small_file(folder + "/bonding/slaves")) {
        members += std::exchange(previous, c) <= ' ' && c > ' ' ? 1 : 0;
    }
    return std::max(members, 1U);
}

/// The one interface that a VLAN or the like sits on, or nothing.
std::string lower_interface(const std::string &folder) {
    constexpr std::string_view prefix = "lower_";
    std::vector<std::string> names = list_directory(folder);
    std::erase_if(names, [&](const std::string &name) { return !name.starts_with(prefix); });
    return names.size() == 1 ? names[0].substr(prefix.size()) : std::string();
}

} // namespace

std::string read_small_file(const std::string &path) {
    const Fd file = Fd::try_open([&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); });
    std::array<char, 4096> text;
    const ssize_t length = file ? read(file.get(), text.data(), text.size()) : 0;
    return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

std::vector<std::string> list_directory(const std::string &path) {
    const auto close = [](DIR *stream) { closedir(stream); };
    const std::unique_ptr<DIR, decltype(close)> stream(opendir(path.c_str()));
    std::vector<std::string> names;
    while (const dirent *entry = stream ? readdir(stream.get()) : nullptr) {
        if (entry->d_name[0] != '.') {
            names.emplace_back(entry->d_name);
        }
    }
    return names;
}

unsigned bond_lanes(const std::string &root, const std::string &device,
                    const std::string &interface) {
    // A member of a bond normally has an RDMA device to itself. Vendors name the one that spans
    // all members, and may show it with the GIDs of its first.
    const bool spans_members = device.find("_bond_") != device.npos;
    std::string name = interface;
    for (unsigned depth = 0; depth < max_stacked_interfaces && !name.empty(); ++depth) {
        const std::string folder = root + "/class/net/" + name;
        if (const unsigned ports = ports_of_bond(folder)) {
            return ports;
        }
        if (const unsigned ports = spans_members ? ports_of_bond(folder + "/master") : 0) {
            return ports;
        }
        name = lower_interface(folder);
    }
    return 1;
}

int device_node(const std::string &root, const std::string &device) {
    return read_number(root + "/class/infiniband/" + device + "/device/numa_node", -1);
}

} // namespace weft::verbs
