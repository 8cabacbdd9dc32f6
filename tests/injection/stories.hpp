// SPDX-License-Identifier: BSD-3-Clause
// What an application does from start to end, told so that any call in it may fail.
#pragma once

namespace weft::test {

/// Makes a context and destroys it. In the others, the fault is armed only after that.
const char *start_up();
/// Two workers connect, use every operation and close.
const char *talk_by_address();
const char *talk_by_listener();

} // namespace weft::test
