// SPDX-License-Identifier: BSD-3-Clause
// The dc plugin's own settings.
#pragma once

#include "plugins/verbs/ack_timeout.hpp"
#include "plugins/verbs/settings.hpp"

namespace weft::dc {

inline constexpr auto setting_table = verbs::with_common_settings(std::array<weft_setting_t, 10>{{
    {"INITIATORS", WEFT_SETTING_INTEGER, "8", 1, 256, nullptr,
     "How many peers a worker sends to at one time over each device port"},
    {"SPARE_INITIATORS", WEFT_SETTING_INTEGER, "24", 0, 1024, nullptr,
     "How many more initiators may stand in for those that wait on a silent peer"},
    {"QUOTA", WEFT_SETTING_INTEGER, "32", 1, 65536, nullptr,
     "The requests after which a link gives its initiator up, if another link waits"},
    {"SEND_DEPTH", WEFT_SETTING_INTEGER, "128", 4, 2048, nullptr,
     "The entries of each initiator's queue"},
    {"INLINE_SEND", WEFT_SETTING_SIZE, "128", 0, 512, nullptr,
     "The longest packet that goes into the work request itself; 0 is off"},
    {"FRAME_SIZE", WEFT_SETTING_SIZE, "8K", WEFT_FRAME_MIN_PAYLOAD, 64 << 10, nullptr,
     "The payload of a receive buffer"},
    {"RECEIVE_BUFFERS", WEFT_SETTING_INTEGER, "4096", 64, 1 << 20, nullptr,
     "The most receive buffers of each device port; they are made as links need them"},
    {"WINDOW", WEFT_SETTING_INTEGER, "64", 4, 1024, nullptr,
     "The most frames that a peer may send ahead"},
    {"ACK_TIMEOUT", WEFT_SETTING_TIME, "67ms", 1000, verbs::longest_ack_timeout_ns, nullptr,
     "How long the device waits before it sends a packet again"},
    {"RETRIES", WEFT_SETTING_INTEGER, "7", 0, 7, nullptr,
     "How often the device sends a packet again before the link fails"},
}});

/// In the order of the table.
struct Settings {
    static Settings from(const weft_setting_value_t *values) {
        const weft_setting_value_t *at = values + verbs::common_settings.size();
        const auto take = [&at] { return static_cast<unsigned>(at++->number); };
        return {verbs::Settings(values),
                take(),
                take(),
                take(),
                take(),
                take(),
                take(),
                take(),
                take(),
                verbs::ack_timeout_code(at++->number),
                take()};
    }

    verbs::Settings common;
    unsigned initiators;
    unsigned spare_initiators;
    unsigned quota;
    unsigned send_depth;
    unsigned inline_size;
    unsigned frame_size;
    unsigned receive_buffers;
    unsigned window;
    unsigned timeout; ///< In the device's code.
    unsigned retries;
};

} // namespace weft::dc
