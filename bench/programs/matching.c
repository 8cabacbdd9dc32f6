/* SPDX-License-Identifier: BSD-3-Clause */
/* Times tag matching with many distinct tags outstanding, taken in the worst order for a list. */
#include "growth.h"

static const double patience_seconds = 30;

static weft_worker_t *worker;
static weft_endpoint_t *self;
static uint64_t sent;
static uint64_t stride; /* Odd, so that the tags differ. */

static void send_tag(uint64_t tag) {
    require(weft_tag_send(self, NULL, 0, tag * stride, NULL));
    ++sent;
    weft_worker_progress(worker);
}

static void receive_tag(uint64_t tag) {
    require(weft_tag_receive(worker, NULL, NULL, 0, tag * stride, UINT64_MAX, NULL));
}

static void await_messages(void) {
    weft_counters_t counters = {.size = sizeof counters};
    const double deadline = now() + patience_seconds;
    do {
        if (now() > deadline) {
            fail("the messages have stalled; WEFT_UNEXPECTED_MESSAGES must be well above the tags");
        }
        weft_worker_progress(worker);
        require(weft_worker_counters(worker, &counters));
    } while (counters.messages_received < sent);
}

/* Does one half of each exchange for every tag, and then the other half in reverse. */
static void run_round(uint64_t tags, bool sends_first) {
    for (uint64_t tag = 0; tag < tags; ++tag) {
        (sends_first ? send_tag : receive_tag)(tag);
    }
    await_messages();
    for (uint64_t tag = tags; tag-- > 0;) {
        (sends_first ? receive_tag : send_tag)(tag);
    }
    await_messages();
}

void matching(void) {
    const uint64_t tags = number("tags", 1000, 1);
    const uint64_t rounds = (number("iterations", 1000000, 1) + tags - 1) / tags;
    const bool sends_first = chooses("first", "receive", "send");
    stride = chooses("numbering", "consecutive", "scattered") ? 0x9e3779b97f4a7c15U : 1;
    pin(0);
    worker = make_worker(NULL);
    self = connect_to_self(worker);
    run_round(tags, sends_first);
    const double start = now();
    for (uint64_t round = 0; round < rounds; ++round) {
        run_round(tags, sends_first);
    }
    report_traffic(now() - start, rounds * tags, 0);
    report_transport(self);
    weft_endpoint_destroy(self);
    weft_worker_destroy(worker);
}
