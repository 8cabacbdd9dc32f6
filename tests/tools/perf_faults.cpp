// SPDX-License-Identifier: BSD-3-Clause
// Linked into a copy of weft-perf with `--wrap`, so that message 3 of every test goes wrong.
#include <weft/weft.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <unistd.h>

namespace {

constexpr std::size_t payload_size = 1000; // No control message has this length.
constexpr std::size_t spoiled_byte = 777;
constexpr unsigned spoiled_message = 3;

const pid_t first_process = getpid();

bool is_due(std::size_t length = payload_size) {
    static std::atomic<unsigned> messages = 0;
    return length == payload_size && messages++ == spoiled_message;
}

const void *spoil(const void *buffer, std::size_t length) {
    if (is_due(length)) {
        static_cast<std::byte *>(const_cast<void *>(buffer))[spoiled_byte] ^= std::byte{1};
    }
    return buffer;
}

} // namespace

extern "C" {

decltype(weft_context_create) __real_weft_context_create;
decltype(weft_tag_send) __real_weft_tag_send;
decltype(weft_am_send) __real_weft_am_send;
decltype(weft_stream_send) __real_weft_stream_send;
decltype(weft_rma_put) __real_weft_rma_put;
decltype(weft_rma_get) __real_weft_rma_get;
decltype(weft_rma_atomic) __real_weft_rma_atomic;

/// With PERF_PEER_SETTING, the forked peer alone has that setting.
weft_status_t __wrap_weft_context_create(const weft_context_params_t *params,
                                         weft_context_t **context) {
    if (char *setting = std::getenv("PERF_PEER_SETTING"); setting && getpid() != first_process) {
        putenv(setting);
    }
    return __real_weft_context_create(params, context);
}

weft_status_t __wrap_weft_tag_send(weft_endpoint_t *endpoint, const void *buffer, size_t length,
                                   uint64_t tag, const weft_op_t *op) {
    return __real_weft_tag_send(endpoint, spoil(buffer, length), length, tag, op);
}

weft_status_t __wrap_weft_am_send(weft_endpoint_t *endpoint, unsigned id, const void *header,
                                  size_t header_length, const void *buffer, size_t length,
                                  const weft_op_t *op) {
    return __real_weft_am_send(endpoint, id, header, header_length, spoil(buffer, length), length,
                               op);
}

weft_status_t __wrap_weft_stream_send(weft_endpoint_t *endpoint, const void *buffer, size_t length,
                                      const weft_op_t *op) {
    return __real_weft_stream_send(endpoint, spoil(buffer, length), length, op);
}

weft_status_t __wrap_weft_rma_put(weft_endpoint_t *endpoint, const void *buffer, size_t length,
                                  const weft_key_t *key, uint64_t offset, const weft_op_t *op) {
    return __real_weft_rma_put(endpoint, spoil(buffer, length), length, key, offset, op);
}

/// The get stops short.
weft_status_t __wrap_weft_rma_get(weft_endpoint_t *endpoint, void *buffer, size_t length,
                                  const weft_key_t *key, uint64_t offset, const weft_op_t *op) {
    return __real_weft_rma_get(endpoint, buffer, is_due(length) ? spoiled_byte : length, key,
                               offset, op);
}

/// The operation is lost.
weft_status_t __wrap_weft_rma_atomic(weft_endpoint_t *endpoint, const weft_atomic_t *atomic,
                                     const weft_key_t *key, uint64_t offset, const weft_op_t *op) {
    return is_due() ? WEFT_OK : __real_weft_rma_atomic(endpoint, atomic, key, offset, op);
}
}
