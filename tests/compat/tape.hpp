// SPDX-License-Identifier: BSD-3-Clause
// A conversation over tcp as a list of frames: taken down between two ends, or played to one.
// It reads the wire by docs/wire.md, and not with the library's headers, which may change.
#pragma once

#include "harness/harness.hpp"

#include <atomic>
#include <thread>

namespace weft::test {

enum class Speaker : char { client = '>', server = '<' };

struct Utterance {
    Speaker speaker;
    Buffer header;
    Buffer payload;
};

using Tape = std::vector<Utterance>;

std::string spell_tape(const Tape &tape);
Tape read_tape(const std::string &path);

/// A thread between a client and a server on 127.0.0.1, or in the place of either.
class Middle {
public:
    Middle();
    Middle(const Middle &) = delete;
    Middle &operator=(const Middle &) = delete;
    ~Middle();

    /// Where a client calls it.
    [[nodiscard]] std::string address() const;

    /// Passes frames on and notes them, less what names this host.
    void record(const std::string &server_port, Tape &tape);
    /// Says the frames of `part`, and checks that the other end says the rest. Frames that only
    /// acknowledge or ask may differ. `server_port` is for playing the client.
    void play(const Tape &tape, Speaker part, const std::string &server_port = "");
    /// Makes progress until the thread has ended.
    void finish();

private:
    void start(const std::function<void()> &body);

    int listening_;
    std::atomic<bool> ended_{false};
    std::thread thread_;
};

} // namespace weft::test
