// SPDX-License-Identifier: BSD-3-Clause
// The core against a peer that says anything: from its first word, and once it is connected.
#include "core/endpoint/wire.hpp"
#include "fuzz/application.hpp"
#include "harness/clock.hpp"

namespace weft::test {
namespace {

class Stage {
public:
    Stage(const PuppetContext &context, Script &script) : application_(context), script_(script) {}

    /// Opens an endpoint as a faultless dialer would.
    void connect() {
        puppet_.act([this] {
            PuppetLink &link = accept(false);
            const wire::Identity identity{
                Application::usual_peer, weft_worker_id(puppet_.worker), 1, 1, 1, 0};
            link.deliver(wire::Greeting{{wire::Type::hello}}, as_buffer(fields(identity).bytes()));
            link.deliver(wire::Lead{wire::Type::ready});
            link.deliver(wire::Count{{.type = wire::Type::switch_stream, .number = 1}});
        });
        CHECK(application_.endpoint_count() == 1);
    }

    void play() {
        while (!script_.ended()) {
            switch (const std::size_t choice = script_.below(8)) {
            case 0:
            case 1:
                application_.step(script_);
                break;
            case 2:
                TestClock::skip(std::chrono::milliseconds(1 << script_.below(17)));
                puppet_.act([] {});
                break;
            default:
                puppet_.act([this, choice] { choice == 3 ? change_link() : say(choice == 4); });
            }
        }
    }

private:
    std::uint64_t number() { return script_.number(puppet_.known); }

    PuppetLink &accept(bool through_listener) {
        return puppet_.accept(script_.byte(), through_listener);
    }

    Writer fields(const wire::Identity &identity) {
        const std::uint8_t generation = script_.byte();
        return puppet_.fields(identity, generation, script_.flag());
    }

    PuppetLink *choose_link() {
        auto &links = puppet_.links;
        const std::uint8_t choice = script_.byte();
        return links.empty() || choice >= 224
                   ? nullptr
                   : &*std::next(links.begin(), choice % std::ssize(links));
    }

    void change_link() {
        constexpr std::array ends{WEFT_ERR_UNREACHABLE, WEFT_ERR_PEER_LOST, WEFT_ERR_TIMED_OUT,
                                  WEFT_ERR_PROTOCOL, WEFT_ERR_ACCESS};
        PuppetLink *link = choose_link();
        const std::size_t change = script_.below(8);
        if (link == nullptr || link->state == PuppetLink::State::down) {
            accept(change == 0);
        } else if (change < ends.size()) {
            link->state = PuppetLink::State::down;
            puppet_.host->down(link, ends[change], "the script says so");
        } else if (std::exchange(link->state, PuppetLink::State::up) != PuppetLink::State::up) {
            puppet_.host->up(link);
        } else if (link->full = change == ends.size(); !link->full) {
            if (link->gathered != 0) {
                puppet_.host->sent(link, std::exchange(link->gathered, 0));
            }
            if (std::exchange(link->refused, false)) {
                puppet_.host->writable(link);
            }
        }
    }

    /// Sound but for its identity, and then with any fields behind that, and any damage.
    void say_greeting(PuppetLink &link) {
        const wire::Type type = script_.flag() ? wire::Type::hello : wire::Type::welcome;
        const std::uint64_t worker = Application::usual_peer + script_.below(2);
        const std::uint64_t target = link.listener != nullptr ? 0 : weft_worker_id(puppet_.worker);
        Writer out =
            fields({worker, target + script_.byte() / 255, 1, 1 + script_.below(2),
                    1 + script_.below(2), script_.flag() ? wire::no_slot : script_.below(2)});
        if (script_.flag()) {
            add_field(out, wire::Field::join, wire::Join{script_.below(3), number()});
        }
        for (std::size_t count = script_.rarely(4); count > 0; --count) {
            out.write(static_cast<std::uint16_t>(script_.below(12)));
            out.append_counted(as_bytes(script_.literal()));
        }
        link.deliver(wire::Greeting{{type}}, script_.damaged(as_buffer(out.bytes())));
    }

    /// Mostly of a known type and of its length, and if it names a region then the real one.
    void say_frame(PuppetLink &link) {
        // The words behind the lead, for the types from 1 and those from 32.
        constexpr std::array<unsigned, 30> words{1, 1, 1, 0, 1, 6, 6, 0, 0, 3, 1, 0, 0, 2, 0,
                                                 5, 2, 2, 2, 2, 2, 0, 2, 6, 6, 6, 6, 6, 6, 2};
        const std::size_t index = script_.below(words.size());
        const auto type = static_cast<wire::Type>(index < 12 ? index + 1 : index + 20);
        const std::uint8_t shape = script_.byte();
        const bool odd = shape >= 224;
        const bool accesses = !odd && type >= wire::Type::put && type <= wire::Type::flush;
        Writer header;
        header.write(wire::Lead{odd && script_.flag() ? wire::Type{script_.byte()} : type,
                                script_.byte(), static_cast<std::uint16_t>(number()),
                                accesses ? UINT32_MAX : static_cast<std::uint32_t>(number())});
        for (unsigned word = 0; word < (odd ? shape % 8U : words[index]); ++word) {
            header.write(accesses && word == 0 ? Application::region_number : number());
        }
        const View start = (shape & 8) != 0 ? script_.literal() : View();
        Buffer payload(start.begin(), start.end());
        payload.resize(start.size() +
                       ((shape & 16) != 0 ? number() % (link.max_payload - 255) : 0));
        link.deliver(as_buffer(header.bytes()), payload, (shape & 4) != 0);
    }

    void say(bool greeting) {
        PuppetLink *link = choose_link();
        if (link != nullptr && link->state == PuppetLink::State::up) {
            greeting ? say_greeting(*link) : say_frame(*link);
        }
    }

    const TestClock clock_{TestClock::Pace::frozen};
    Application application_;
    Puppet &puppet_ = application_.puppet();
    Script &script_;
};

TEST_ONCE(fuzz_handshake) {
    const PuppetContext context;
    fuzz("handshake", [&](Script &script) { Stage(context, script).play(); });
}

TEST_ONCE(fuzz_frames) {
    const PuppetContext context;
    fuzz("frames", [&](Script &script) {
        Stage stage(context, script);
        stage.connect();
        stage.play();
    });
}

} // namespace
} // namespace weft::test
