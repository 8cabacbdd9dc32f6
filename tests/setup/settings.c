/* SPDX-License-Identifier: BSD-3-Clause */
/* Settings: their types, their precedence, and what a wrong name or value is told. */
#include "setup/fixture.h"

static weft_status_t create_assigning(const char *name, const char *value) {
    char assignment[256];
    snprintf(assignment, sizeof assignment, "%s=%s", name, value);
    return create(SETTINGS(assignment));
}

static void assert_setting(const char *name, const char *value, const char *origin) {
    assert_string_equal(setting(name).value, value);
    assert_string_equal(setting(name).origin, origin);
}

TEST(every_setting_starts_at_a_default_that_it_accepts) {
    assert_int_equal(create(NULL), WEFT_OK);
    assert_string_equal(logged(), "");
    assert_setting("WEFT_TRANSPORTS", "all", "default");
    assert_setting("WEFT_CONNECT_TIMEOUT", "60s", "default");
    assert_setting("WEFT_UNEXPECTED_BYTES", "256M", "default");
    weft_setting_info_t info = {.size = sizeof info};
    for (size_t i = 0; weft_context_get_setting(context(), i, &info) == WEFT_OK; ++i) {
        assert_true(*info.meaning != '\0' && *info.accepts != '\0');
        if (strcmp(info.name, "WEFT_CONFIG") != 0) {
            assert_string_equal(info.value, info.default_value);
            assert_int_equal(create_assigning(info.name, info.value), WEFT_OK);
        }
    }
}

TEST(the_api_beats_the_environment_which_beats_the_file) {
    const char file[] = "wait_spin=1us\nclose_timeout=1s\nconnect_timeout=1s\n";
    write_file("weft.conf", file, strlen(file));
    setenv("WEFT_CLOSE_TIMEOUT", "2s", 1);
    setenv("WEFT_CONNECT_TIMEOUT", "2s", 1);
    assert_int_equal(create(SETTINGS("CONFIG=weft.conf", "CONNECT_TIMEOUT=3s")), WEFT_OK);
    assert_setting("WEFT_WAIT_SPIN", "1us", "file");
    assert_setting("WEFT_CLOSE_TIMEOUT", "2s", "environment");
    assert_setting("WEFT_CONNECT_TIMEOUT", "3s", "api");
}

TEST(an_empty_value_means_the_default) {
    setenv("WEFT_WAIT_SPIN", "1us", 1);
    setenv("WEFT_TRANSPORTS", " '' ", 1);
    assert_int_equal(create(SETTINGS("WAIT_SPIN=")), WEFT_OK);
    assert_setting("WEFT_WAIT_SPIN", "50us", "default");
    assert_setting("WEFT_TRANSPORTS", "all", "default");
}

TEST(a_programs_own_defaults_yield_to_everything_else) {
    const char file[] = "wait_spin=1us\n";
    write_file("weft.conf", file, strlen(file));
    setenv("WEFT_CONFIG", "weft.conf", 1);
    setenv("WEFT_CLOSE_TIMEOUT", "", 1);
    const char *const defaults[] = {"WAIT_SPIN=2us", "CLOSE_TIMEOUT=2s", "MAX_RAILS=2", NULL};
    assert_int_equal(create_with(WEFT_PARAMS(weft_context_params_t, .defaults = defaults)),
                     WEFT_OK);
    assert_setting("WEFT_WAIT_SPIN", "1us", "file");
    assert_setting("WEFT_CLOSE_TIMEOUT", "2s", "default");
    assert_setting("WEFT_MAX_RAILS", "2", "default");
    assert_int_equal(create_with(WEFT_PARAMS(weft_context_params_t, .defaults = SETTINGS("NO=1"))),
                     WEFT_ERR_SETTING);
}

TEST(names_ignore_case_spaces_and_the_prefix) {
    setenv("weft_wait_spin", "7us", 1);
    setenv("WEFT_AM_BUFFER", "1M", 1);
    setenv("weft_am_buffer", "2M", 1);
    assert_int_equal(create(SETTINGS(" eager-limit = 4k", "Weft_Close_Timeout=1s")), WEFT_OK);
    assert_setting("WEFT_WAIT_SPIN", "7us", "environment");
    assert_setting("WEFT_AM_BUFFER", "1M", "environment");
    assert_setting("WEFT_EAGER_LIMIT", "4K", "api");
    assert_setting("WEFT_CLOSE_TIMEOUT", "1s", "api");
}

TEST(values_are_read_however_they_are_spelt) {
    static const char *const cases[][3] = {{"WEFT_SAMPLE_SWITCH", "YES", "on"},
                                           {"WEFT_SAMPLE_SWITCH", "0", "off"},
                                           {"WEFT_SAMPLE_COUNT", "010", "10"},
                                           {"WEFT_SAMPLE_COUNT", "100\r\n", "100"},
                                           {"WEFT_SAMPLE_SIZE", "0", "0"},
                                           {"WEFT_SAMPLE_SIZE", "1025 B", "1025"},
                                           {"WEFT_SAMPLE_SIZE", "\xef\xbb\xbf \"64 KiB\" ", "64K"},
                                           {"WEFT_SAMPLE_SIZE", "1.5g", "1536M"},
                                           {"WEFT_SAMPLE_SIZE", "2TB", "2T"},
                                           {"WEFT_SAMPLE_SIZE", "'AUTO'", "auto"},
                                           {"WEFT_SAMPLE_TIME", "0.25 S", "250ms"},
                                           {"WEFT_SAMPLE_TIME", "2min", "120s"},
                                           {"WEFT_SAMPLE_TIME", "5\u00b5s", "5us"},
                                           {"WEFT_SAMPLE_TIME", "\u201cNever\u201d", "never"},
                                           {"WEFT_SAMPLE_CHOICE", "Green", "green"},
                                           {"WEFT_SAMPLE_LIST", "\"a\" , 'B',, c ", "a,B,c"},
                                           {"WEFT_SAMPLE_TEXT", " '/My Files/x' ", "/My Files/x"},
                                           {"WEFT_TRANSPORTS", " \"SAMPLE, Sample\" ", "sample"},
                                           {"WEFT_TRANSPORTS", "^ DC, ^ud", "^dc,ud"},
                                           {"WEFT_DEVICES", "ALL", "all"}};
    use_sample();
    for (size_t i = 0; i < COUNT(cases); ++i) {
        assert_int_equal(create_assigning(cases[i][0], cases[i][1]), WEFT_OK);
        assert_setting(cases[i][0], cases[i][2], "api");
    }
}

TEST(a_bad_value_is_told_the_setting_and_what_it_accepts) {
    static const char *const cases[][3] = {
        {"WEFT_LOG_LEVEL", "loud", "error, warn, info, debug, trace"},
        {"WEFT_CLOSE_TIMEOUT", "5", "with a unit"},
        {"WEFT_CLOSE_TIMEOUT", "0s", "or never"},
        {"WEFT_CLOSE_TIMEOUT", "5000000h", "at most 8760h"},
        {"WEFT_WAIT_SPIN", "never", "a time"},
        {"WEFT_WAIT_SPIN", "-1s", "a time"},
        {"WEFT_WAIT_SPIN", "1,5s", "a time"},
        {"WEFT_WAIT_SPIN", "1.2.3s", "a time"},
        {"WEFT_WAIT_SPIN", "ms", "a time"},
        {"WEFT_AM_BUFFER", "65535", "at least 64K"},
        {"WEFT_EAGER_LIMIT", "8Q", "or auto"},
        {"WEFT_EAGER_LIMIT", "0x100", "a size"},
        {"WEFT_EAGER_LIMIT", "18446744073709551615", "a size"},
        {"WEFT_EAGER_LIMIT", "16777216T", "a size"},
        {"WEFT_EAGER_LIMIT", "340282366920938463463374607431768211457", "a size"},
        {"WEFT_SEND_QUEUE_LIMIT", "1.000", "a whole number"},
        {"WEFT_SEND_QUEUE_LIMIT", "1 000", "a whole number"},
        {"WEFT_SEND_QUEUE_LIMIT", "0", "at least 1"},
        {"WEFT_TRANSPORTS", "shm,^tcp", "^a,b"},
        {"WEFT_TRANSPORTS", "^all", "^a,b"},
        {"WEFT_TRANSPORTS", ",", "^a,b"},
        {"WEFT_DEVICES", "^", "^a,b"}};
    for (size_t i = 0; i < COUNT(cases); ++i) {
        assert_int_equal(create_assigning(cases[i][0], cases[i][1]), WEFT_ERR_SETTING);
        for (size_t part = 0; part < 3; ++part) {
            assert_contains(weft_last_error(), cases[i][part]);
        }
    }
}

TEST(a_plugin_is_handed_its_checked_values) {
    use_sample();
    setenv("WEFT_SAMPLE_CHOICE", "BLUE", 1);
    assert_int_equal(create(SETTINGS("sample_switch=true", "sample_size=2k", "sample_time=never",
                                     "sample_list=a, b", "sample_text=Name")),
                     WEFT_OK);
    assert_contains(given_to_sample(NULL),
                    "1/on 4/4 2048/2K 18446744073709551615/never 2/blue 0/a,b 0/Name");
    assert_int_equal(create(SETTINGS("sample_count=101")), WEFT_ERR_SETTING);
    assert_contains(weft_last_error(), "at least 2, at most 100");
}

TEST(an_unknown_variable_is_a_warning_with_the_nearest_name) {
    setenv("WEFT_LOG_LEVLE", "info", 1);
    assert_int_equal(create(NULL), WEFT_OK);
    assert_contains(logged(), "1 WEFT_LOG_LEVLE (from the environment)");
    assert_contains(logged(), "did you mean WEFT_LOG_LEVEL?");
}

TEST(an_unknown_name_from_the_api_is_an_error) {
    assert_int_equal(create(SETTINGS("TRANSPORT=tcp")), WEFT_ERR_SETTING);
    assert_contains(weft_last_error(), "did you mean WEFT_TRANSPORTS?");
    assert_int_equal(create(SETTINGS("QZXJ=1")), WEFT_ERR_SETTING);
    assert_null(strstr(weft_last_error(), "did you mean"));
    assert_int_equal(create(SETTINGS("LOG_LEVEL")), WEFT_ERR_SETTING);
    assert_contains(weft_last_error(), "NAME=value");
}

TEST(a_name_that_several_settings_end_in_is_told_them_all) {
    assert_int_equal(create(SETTINGS("BUFFER=1M")), WEFT_ERR_SETTING);
    assert_contains(weft_last_error(),
                    "WEFT_AM_BUFFER or WEFT_STREAM_BUFFER or WEFT_REPLAY_BUFFER");
}

TEST(variables_of_tests_pass_in_silence) {
    setenv("WEFT_TEST_ANYTHING", "1", 1);
    assert_int_equal(create(NULL), WEFT_OK);
    assert_string_equal(logged(), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(every_setting_starts_at_a_default_that_it_accepts),
        CASE(the_api_beats_the_environment_which_beats_the_file),
        CASE(an_empty_value_means_the_default),
        CASE(a_programs_own_defaults_yield_to_everything_else),
        CASE(names_ignore_case_spaces_and_the_prefix),
        CASE(values_are_read_however_they_are_spelt),
        CASE(a_bad_value_is_told_the_setting_and_what_it_accepts),
        CASE(a_plugin_is_handed_its_checked_values),
        CASE(an_unknown_variable_is_a_warning_with_the_nearest_name),
        CASE(an_unknown_name_from_the_api_is_an_error),
        CASE(a_name_that_several_settings_end_in_is_told_them_all),
        CASE(variables_of_tests_pass_in_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
