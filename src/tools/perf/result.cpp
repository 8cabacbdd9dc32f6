// SPDX-License-Identifier: BSD-3-Clause
// A result on the wire: the count of links, the figures, then the names of the transports.
#include "tools/perf/result.hpp"

#include "support/error.hpp"
#include "support/printable.hpp"

namespace weft::perf {
namespace {

constexpr std::array figures = {&Result::latency_us, &Result::p50_us, &Result::p99_us,
                                &Result::mib_per_s, &Result::messages_per_s};

} // namespace

Writer Result::pack() const {
    Writer writer;
    writer.write(links);
    for (const auto figure : figures) {
        writer.write(std::bit_cast<std::uint64_t>(this->*figure));
    }
    for (const std::string &transport : transports) {
        writer.append_counted(bytes_of(transport));
    }
    return writer;
}

Result Result::unpack(const Plan &plan, Bytes bytes) {
    Reader reader(bytes);
    Result result;
    result.plan = plan;
    result.links = reader.read<std::uint64_t>();
    for (const auto figure : figures) {
        result.*figure = std::bit_cast<double>(reader.read<std::uint64_t>());
    }
    while (!reader.rest().empty()) {
        result.transports.push_back(printable(text_of(reader.take_counted())));
    }
    if (!reader.ok()) {
        throw Error(WEFT_ERR_PROTOCOL, "the client's result is cut short");
    }
    return result;
}

} // namespace weft::perf
