/* SPDX-License-Identifier: BSD-3-Clause */
/* Loading plugins: where they are found, and that a broken one is explained and harms no other. */
#include "setup/fixture.h"

#include <sys/stat.h>
#include <unistd.h>

static void assert_only_this_fails(const char *name, const char *reason) {
    assert_false(plugin(name).available);
    assert_contains(plugin(name).reason, reason);
    assert_true(plugin("shm").selected && plugin("tcp").selected);
}

TEST(plugins_are_described_best_first) {
    use_sample();
    assert_int_equal(create(NULL), WEFT_OK);
    weft_plugin_info_t info = {.size = sizeof info};
    char order[256] = "";
    size_t count = 0;
    for (; weft_context_get_plugin(context(), count, &info) == WEFT_OK; ++count) {
        if (strstr("rc ud dc rdmacm", info.name) == NULL) {
            strcat(strcat(order, " "), info.name);
        }
    }
    assert_string_equal(order, " shm sample tcp");
    assert_int_equal(weft_context_get_plugin(context(), count, &info), WEFT_ERR_NOT_FOUND);
    info = plugin("sample");
    assert_true(info.available && info.selected && !info.builtin);
    assert_string_equal(info.summary, "For tests");
    assert_string_equal(info.path, "plugins/libweft-sample.so");
    assert_int_equal(info.device_count, 3);
    assert_string_equal(info.devices[2], "Wire1");
}

TEST(the_first_directory_that_has_a_plugin_wins) {
    use_sample();
    write_file("libweft-sample.so", "", 0);
    assert_int_equal(create(SETTINGS("PLUGIN_PATH=missing::plugins:.")), WEFT_OK);
    assert_true(plugin("sample").available);
    assert_contains(logged(), "WEFT_PLUGIN_PATH: cannot read missing");
    assert_int_equal(create(SETTINGS("PLUGIN_PATH=.:plugins")), WEFT_OK);
    assert_only_this_fails("sample", "./libweft-sample.so");
}

TEST(other_libraries_are_not_taken_for_plugins) {
    use_sample();
    write_file("plugins/libweft-fi.so", "", 0);
    write_file("plugins/libweft-memhooks.so", "", 0);
    write_file("plugins/libweft-old.so.bak", "", 0);
    assert_int_equal(create(NULL), WEFT_OK);
    assert_false(has_plugin("fi") || has_plugin("memhooks") || has_plugin("old"));
}

TEST(a_broken_table_is_refused_with_its_fault) {
    static const char *const cases[][2] = {{"no table", "no table"},
                                           {"abi", "ABI 7 and this library has ABI 1"},
                                           {"short", "size 16"},
                                           {"name", "\"other\""},
                                           {"call", "`send`"},
                                           {"read alone", "`revoke`"},
                                           {"abridge alone", "`expand`"},
                                           {"listen alone", "`unlisten`"},
                                           {"share alone", "`attach`"},
                                           {"settings", "settings are missing"},
                                           {"setting name", "not named"},
                                           {"setting twice", "WEFT_SAMPLE_SIZE is declared twice"},
                                           {"setting type", "unknown type"},
                                           {"setting default", "its own default"},
                                           {"setting meaning", "meaning"},
                                           {"setting words", "without words"},
                                           {"probe", "the cable is unplugged"},
                                           {"no devices", "no device"}};
    use_sample();
    for (size_t i = 0; i < COUNT(cases); ++i) {
        setenv("WEFT_TEST_FAULT", cases[i][0], 1);
        assert_int_equal(create(SETTINGS("SAMPLE_COUNT=5")), WEFT_OK);
        assert_only_this_fails("sample", cases[i][1]);
        assert_string_equal(logged(), "");
    }
}

TEST(an_older_or_newer_table_of_the_same_abi_works) {
    static const char *const ages[] = {"older", "newer"};
    use_sample();
    for (size_t i = 0; i < COUNT(ages); ++i) {
        setenv("WEFT_TEST_FAULT", ages[i], 1);
        assert_int_equal(create(NULL), WEFT_OK);
        assert_true(plugin("sample").selected);
    }
}

TEST(a_file_that_does_not_load_gets_the_real_reason) {
    size_t length = 0;
    const char *library = read_file(sample_file(), &length);
    write_file("libweft-renamed.so", library, length);
    write_file("libweft-Capital.so", library, length);
    write_file("libweft-cut.so", library, 2048);
    write_file("libweft-noise.so", library + 1, length - 1);
    assert_int_equal(mkfifo("libweft-pipe.so", 0600), 0);
    assert_int_equal(symlink("nowhere", "libweft-dangling.so"), 0);
    assert_int_equal(create(SETTINGS("PLUGIN_PATH=.")), WEFT_OK);
    assert_only_this_fails("renamed", "does not export weft_plugin_renamed");
    assert_only_this_fails("Capital", "lower case");
    assert_only_this_fails("cut", "truncated");
    assert_only_this_fails("noise", "invalid ELF header");
    assert_only_this_fails("pipe", "not a regular file");
    assert_only_this_fails("dangling", "No such file");
    assert_int_equal(create(SETTINGS("PLUGIN_PATH=.", "TRANSPORTS=noise,tcp")), WEFT_OK);
    assert_contains(logged(), "invalid ELF header");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(plugins_are_described_best_first),
        CASE(the_first_directory_that_has_a_plugin_wins),
        CASE(other_libraries_are_not_taken_for_plugins),
        CASE(a_broken_table_is_refused_with_its_fault),
        CASE(an_older_or_newer_table_of_the_same_abi_works),
        CASE(a_file_that_does_not_load_gets_the_real_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
