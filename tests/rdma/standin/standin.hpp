// SPDX-License-Identifier: BSD-3-Clause
// What a test can do to the verbs stand-in, and ask it.
//
// The stand-in takes the place of libibverbs and libmlx5, linked first or through LD_PRELOAD. It
// has these devices, of one port each, on fabrics that do not reach each other:
//
//     mlx5_0, mlx5_1   InfiniBand
//     mlx5_2           RoCE v2, on lo: 127.0.0.1 at GID index 0, and 127.0.0.2 at 2
//     plain_0          InfiniBand, from another vendor
//
// Processes reach each other if they were forked from one, or have the same STANDIN_FABRIC. A call
// that the manual pages or the mlx5 driver forbid aborts the process with the name of the rule.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#pragma GCC visibility push(default)
namespace weft::standin {

/// These apply to devices that are opened afterwards.
struct Features {
    bool mlx5 = true; ///< If not, there is only plain_0.
    bool dc = true;
    bool dc_atomics = true;
    bool on_demand = true;
    unsigned dc_reads = 16; ///< An initiator's greatest `max_rd_atomic`; the device reports RC's.
};

void set_features(const Features &features);

/// Takes a device's port down or up in this process, with the event.
void set_port(std::string_view device, bool up);

/// A fatal error: every context that is open now fails for good. The device can be opened again.
void break_device(std::string_view device);

/// While it is set no initiator can be made, as at the limit on locked memory.
void set_shortage(bool short_of_memory);

enum class Health : std::uint8_t {
    sound,
    stalled, ///< Requests wait for an answer until it is sound again, and never time out.
    cut      ///< Requests are lost, so their senders retry and give up as they were told to.
};

/// For a queue pair of this process, as the target of requests.
void set_health(std::uint32_t queue_pair, Health health);

/// What ibv_create_ah() meets when it asks for the hardware address of a RoCE GID.
enum class Neighbour : std::uint8_t {
    known,
    awaited, ///< The call blocks until that changes.
    absent   ///< The call fails with ETIMEDOUT.
};

/// For the GID at this index of mlx5_2, as the destination of this process's handles.
void set_neighbour(unsigned gid_index, Neighbour neighbour);

/// Since this process began.
struct Counts {
    std::size_t objects;    ///< Of every kind, that exist now.
    std::size_t initiators; ///< That exist now.
    std::size_t resets;     ///< Of initiators that had been ready to send.
    std::size_t not_ready;  ///< Sends that found no receive buffer.
    std::size_t lookups;    ///< Calls that wait for a neighbour now.
    std::size_t empty_writes;
    std::size_t on_demand_regions;
    std::size_t advised_for_reading; ///< In bytes.
    std::size_t advised_for_writing;
};

Counts counts();

/// Undoes set_features(), set_port(), set_shortage() and set_neighbour().
void restore();

} // namespace weft::standin
#pragma GCC visibility pop
