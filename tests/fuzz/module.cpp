// SPDX-License-Identifier: BSD-3-Clause
// The loadable file of the `puppet` transport. Its table is in the program that loads it.
#include <weft/plugin.h>

extern "C" WEFT_API const weft_plugin_t *weft_puppet_table();

WEFT_PLUGIN_ENTRY(puppet) {
    return weft_puppet_table();
}
