// SPDX-License-Identifier: BSD-3-Clause
// The C API of remote memory access.
#include "core/api/operation.hpp"
#include "core/protocol/flush.hpp"
#include "core/protocol/tag.hpp"

using namespace weft;

namespace {

constexpr std::uint64_t word_flags = common_flags | WEFT_OP_TRY;

/// The key, if it allows the access.
const Key &permitting(const weft_key_t *handle, std::uint64_t access, std::uint64_t offset,
                      std::uint64_t length) {
    const Key &key = required(handle, "key").key;
    key.check(access, offset, length);
    return key;
}

const Key &permitting_word(const weft_key_t *handle, std::uint64_t access, std::uint64_t offset,
                           unsigned width) {
    const Key &key = permitting(handle, access, offset, width);
    const std::uint64_t base = key.window() ? 0 : key.header().address;
    if ((base + offset) % width != 0 && key.header().index != RegionName::by_number) {
        raise(WEFT_ERR_INVALID, "the word at offset {} is not aligned to {} bytes", offset, width);
    }
    return key;
}

AtomicOperation operation_of(const weft_atomic_t &atomic) {
    const unsigned width = atomic.width != 0 ? atomic.width : 8;
    if (!AtomicOperation::exists(raw_value(atomic.opcode), raw_value(atomic.type), width)) {
        raise(WEFT_ERR_INVALID, "there is no atomic with opcode {}, type {} and width {}",
              raw_value(atomic.opcode), raw_value(atomic.type), width);
    }
    return {atomic.opcode, width, atomic.operand, atomic.compare, atomic.type};
}

/// A put or a get: without a request if the region is mapped and the options are plain.
template <auto direct_access, auto post>
weft_status_t transfer(weft_endpoint_t *endpoint, Bytes local, const weft_key_t *key,
                       std::uint64_t offset, const weft_op_t *op, std::uint64_t access) noexcept {
    return attempt([&] {
        Peer &peer = peer_of(endpoint);
        Worker &worker = Worker::of(peer.engine());
        const Worker::Entry entry(worker);
        if (is_plain(op, worker, local)) {
            const Key &allowed = permitting(key, access, offset, local.size());
            if (const Direct direct = Direct::ahead_of_queue(peer, allowed, offset)) {
                (direct.*direct_access)(Buffer(local.data(), local.size()));
                return WEFT_OK;
            }
        }
        const bool reads = access == WEFT_ACCESS_READ;
        return operate(worker, &peer, Role::sending, op,
                       data_flags | (reads ? 0 : WEFT_OP_IMMEDIATE), [&](const weft_op_t &checked) {
                           Buffer buffer = buffer_of(local.data(), local.size(), checked, reads);
                           Remote remote(permitting(key, access, offset, buffer.length()), offset);
                           return post(peer, std::move(buffer), std::move(remote), checked);
                       });
    });
}

} // namespace

weft_status_t weft_rma_put(weft_endpoint_t *endpoint, const void *buffer, size_t length,
                           const weft_key_t *key, uint64_t offset, const weft_op_t *op) {
    return transfer<&Direct::put, post_put>(endpoint, bytes_at(buffer, length), key, offset, op,
                                            WEFT_ACCESS_WRITE);
}

weft_status_t weft_rma_get(weft_endpoint_t *endpoint, void *buffer, size_t length,
                           const weft_key_t *key, uint64_t offset, const weft_op_t *op) {
    return transfer<&Direct::get, post_get>(endpoint, bytes_at(buffer, length), key, offset, op,
                                            WEFT_ACCESS_READ);
}

weft_status_t weft_notification_receive(weft_worker_t *worker, weft_endpoint_t *from,
                                        const weft_op_t *op) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        const Worker::Entry entry(self);
        Peer *source = source_of(from, self);
        return operate(
            self, source, Role::receiving, op, word_flags, [&](const weft_op_t &checked) {
                return post_receive(self, self.notifications, source, 0, 0, Buffer(), checked);
            });
    });
}

weft_status_t weft_rma_atomic(weft_endpoint_t *endpoint, const weft_atomic_t *atomic,
                              const weft_key_t *key, uint64_t offset, const weft_op_t *op) {
    return attempt([&] {
        Peer &peer = peer_of(endpoint);
        Worker &worker = Worker::of(peer.engine());
        const weft_atomic_t given = required(atomic, "atomic").size == sizeof *atomic
                                        ? *atomic
                                        : read_sized(atomic, "atomic");
        const AtomicOperation operation = operation_of(given);
        const Key &allowed = permitting_word(key, WEFT_ACCESS_ATOMIC, offset, operation.width);
        const Worker::Entry entry(worker);
        const bool by_device = allowed.devices() && allowed.devices()->atomic() != nullptr;
        if (const Direct direct = Direct::ahead_of_queue(peer, allowed, offset);
            direct && !by_device && is_plain(op, worker, {})) {
            direct.atomic(operation, given.fetched);
            return WEFT_OK;
        }
        return operate(worker, &peer, Role::sending, op, word_flags, [&](const weft_op_t &checked) {
            return (by_device ? post_device_atomic : post_atomic)(peer, operation, given.fetched,
                                                                  {allowed, offset}, checked);
        });
    });
}

weft_status_t weft_rma_flush(weft_endpoint_t *endpoint, const weft_key_t *key, uint64_t offset,
                             uint64_t length, weft_flush_level_t level, const weft_op_t *op) {
    const auto post = [&](Peer &peer, const weft_op_t &checked) {
        if (raw_value(level) > WEFT_FLUSH_PERSISTENT) {
            raise(WEFT_ERR_INVALID, "{} is not a weft_flush_level_t", raw_value(level));
        }
        const Key &allowed = permitting(key, WEFT_ACCESS_WRITE, offset, length);
        const bool persistent = level == WEFT_FLUSH_PERSISTENT;
        if (persistent && allowed.header().persistence == WEFT_PERSISTENCE_NONE) {
            raise(WEFT_ERR_UNSUPPORTED,
                  "the key's region cannot be made persistent; its owner must "
                  "declare how, in weft_region_params_t::persistence");
        }
        return post_range_flush(peer, {allowed, offset}, length, persistent, checked);
    };
    return operate_on(endpoint, Role::sending, op, common_flags, post);
}

weft_status_t weft_rma_commit(weft_endpoint_t *endpoint, uint64_t value, const weft_key_t *key,
                              uint64_t offset, const weft_op_t *op) {
    const auto post = [&](Peer &peer, const weft_op_t &checked) {
        const Key &allowed = permitting_word(key, WEFT_ACCESS_WRITE, offset, sizeof value);
        return post_commit(peer, value, {allowed, offset}, checked);
    };
    return operate_on(endpoint, Role::sending, op, word_flags, post);
}
