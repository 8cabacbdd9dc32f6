// SPDX-License-Identifier: BSD-3-Clause
// Reads /proc/self/maps: one area at a time where the kernel can, else as text.
#include "core/memory/monitor_areas.hpp"

#include "core/base/status.hpp"
#include "support/shared_memory.hpp"

#include <charconv>
#include <sys/ioctl.h>

namespace weft {
namespace {

/// The argument of PROCMAP_QUERY, which older headers lack.
struct AreaQuery {
    static constexpr std::uint64_t readable = 0x01;
    static constexpr std::uint64_t writable = 0x02;
    static constexpr std::uint64_t shared = 0x08;
    static constexpr std::uint64_t or_next = 0x10;

    std::uint64_t size = sizeof(AreaQuery);
    std::uint64_t how = or_next;
    std::uint64_t address = 0;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint64_t flags = 0;
    std::uint64_t page_size = 0;
    std::uint64_t offset = 0;
    std::uint64_t inode = 0;
    std::array<std::uint32_t, 2> device{};
    std::uint32_t name_size = 0;
    std::uint32_t build_id_size = 0;
    std::uint64_t name = 0;
    std::uint64_t build_id = 0;
};
static_assert(sizeof(AreaQuery) == 104);
constexpr unsigned long query_area = _IOWR('f', 17, AreaQuery);

/// Anonymous huge pages have a file, which nobody else can reach.
constexpr std::string_view huge_page_file = "/anon_hugepage (deleted)";

Fd open_maps() {
    return Fd::open("/proc/self/maps",
                    [] { return open("/proc/self/maps", O_RDONLY | O_CLOEXEC); });
}

bool has_anonymous_huge_pages(const Fd &maps, const AreaQuery &area) {
    std::array<char, huge_page_file.size() + 1> name{};
    AreaQuery query{.address = area.begin,
                    .name_size = name.size(),
                    .name = reinterpret_cast<std::uintptr_t>(name.data())};
    return area.page_size > page_size() && ioctl(maps.get(), query_area, &query) == 0 &&
           name.data() == huge_page_file;
}

/// Takes "begin-end rwxp offset device inode name", and leaves the name.
MappedArea parse_maps_line(std::string_view &line) {
    const auto field = [&line](char separator) {
        const std::string_view word = line.substr(0, line.find(separator));
        line.remove_prefix(std::min(word.size() + 1, line.size()));
        return word;
    };
    const auto address = [](std::string_view digits) {
        std::uintptr_t value = 0;
        std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
        return value;
    };
    const AddressRange range{address(field('-')), address(field(' '))};
    const std::string_view mode = field(' ');
    field(' ');
    field(' ');
    const bool fileless = field(' ') == "0";
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    return {.range = range,
            .own = mode.ends_with('p') && (fileless || line == huge_page_file),
            .readable = mode.starts_with('r'),
            .writable = mode.find('w') != std::string_view::npos,
            .shared = mode.ends_with('s')};
}

/// Calls `visitor` with each area that overlaps `range`, and its name.
template <class Visitor> void read_maps(AddressRange range, const Visitor &visitor) {
    const Fd maps = open_maps();
    std::array<char, 4096> block{};
    std::string line;
    for (ssize_t length = 0; (length = read(maps.get(), block.data(), block.size())) != 0;) {
        if (length < 0 && errno == EINTR) {
            continue;
        }
        if (length < 0) {
            throw_errno("reading /proc/self/maps");
        }
        for (const char character : std::string_view(block.data(), length)) {
            if (character != '\n') {
                line += character;
                continue;
            }
            std::string_view name = line;
            const MappedArea area = parse_maps_line(name);
            if (area.range.begin >= range.end) {
                return;
            }
            if (area.range.overlaps(range)) {
                visitor(area, name);
            }
            line.clear();
        }
    }
}

} // namespace

Areas::Areas() : maps_(open_maps()) {}

void Areas::visit(AddressRange range, const Visitor &visitor) const {
    while (range.begin < range.end) {
        AreaQuery query{.address = range.begin};
        if (ioctl(maps_.get(), query_area, &query) != 0) {
            if (errno != ENOENT) {
                scan(range, visitor);
            }
            return;
        }
        if (query.begin < range.end) {
            const bool shared = (query.flags & AreaQuery::shared) != 0;
            visitor({.range = {query.begin, query.end},
                     .own = !shared && (query.inode == 0 || has_anonymous_huge_pages(maps_, query)),
                     .readable = (query.flags & AreaQuery::readable) != 0,
                     .writable = (query.flags & AreaQuery::writable) != 0,
                     .shared = shared});
        }
        range.begin = query.end;
    }
}

void Areas::scan(AddressRange range, const Visitor &visitor) {
    read_maps(range, [&](const MappedArea &area, std::string_view /*name*/) { visitor(area); });
}

std::string Areas::path_of(const MappedArea &area) {
    std::string path;
    read_maps(area.range, [&](const MappedArea & /*area*/, std::string_view name) { path = name; });
    return path;
}

AddressRange Areas::require_own(AddressRange range) const {
    AddressRange whole{range.begin, range.begin};
    visit(range, [&whole](const MappedArea &area) {
        if (!area.own) {
            raise(WEFT_ERR_UNSUPPORTED, "it is a file mapping or shared memory, whose pages can go "
                                        "unseen; register it as a region");
        }
        if (area.range.begin <= whole.end) {
            whole = {std::min(whole.begin, area.range.begin), area.range.end};
        }
    });
    if (!whole.contains(range)) {
        raise(WEFT_ERR_INVALID, "not all of it is mapped");
    }
    return whole;
}

} // namespace weft
