// SPDX-License-Identifier: BSD-3-Clause
// NUMA nodes, through libnuma. Without it, or with one node, nothing here has any effect.
#pragma once

namespace weft::verbs {

/// That of the calling thread, or -1 where it makes no difference.
int current_node();

/// As the firmware rates it; zero if `from` is -1. A device of no known node counts as near.
unsigned node_distance(int from, int to);

/// While it lives, pages that this thread touches first come from `node` if it has any. A memory
/// policy that the application set is left alone.
class NodePreference {
public:
    explicit NodePreference(int node);
    NodePreference(const NodePreference &) = delete;
    NodePreference &operator=(const NodePreference &) = delete;
    ~NodePreference();

private:
    bool changed_ = false;
};

} // namespace weft::verbs
