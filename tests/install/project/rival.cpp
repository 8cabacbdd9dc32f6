// SPDX-License-Identifier: BSD-3-Clause
// A program with its own inih and {fmt}, which give other results than those inside Weft.
#undef FMT_HEADER_ONLY
#include <fmt/core.h>
#include <weft/weft.h>

#include <cstdio>
#include <string>

extern "C" int ini_parse_stream() {
    return 42;
}

FMT_BEGIN_NAMESPACE
std::string vformat(string_view /*format*/, format_args /*args*/) {
    return "the rival's";
}
FMT_END_NAMESPACE

int main() {
    weft_context_t *context = nullptr;
    weft_context_create(nullptr, &context);
    std::printf("%s\n", weft_last_error());
    std::printf("%d %s\n", ini_parse_stream(), fmt::vformat("", {}).c_str());
    weft_context_destroy(context);
}
