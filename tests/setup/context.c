/* SPDX-License-Identifier: BSD-3-Clause */
/* Contexts: their arguments, and making them from several threads and in forked children. */
#include "setup/fixture.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(the_library_describes_itself) {
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR,
             WEFT_VERSION_PATCH);
    assert_string_equal(weft_version(), version);
#ifdef WEFT_DEBUG
    assert_string_equal(weft_flavor(), "debug");
#else
    assert_string_equal(weft_flavor(), "release");
#endif
    assert_string_equal(weft_status_string(WEFT_ERR_TIMED_OUT), "timed out");
}

TEST(wrong_arguments_are_refused) {
    assert_int_equal(weft_context_create(NULL, NULL), WEFT_ERR_INVALID);
    assert_int_equal(create_with(&(weft_context_params_t){0}), WEFT_ERR_INVALID);
    assert_int_equal(create_with(WEFT_PARAMS(weft_context_params_t, .flags = 2)), WEFT_ERR_INVALID);
    assert_null(context());
    weft_plugin_info_t info = {.size = sizeof info};
    assert_int_equal(weft_context_get_plugin(NULL, 0, &info), WEFT_ERR_INVALID);
    assert_int_equal(create(NULL), WEFT_OK);
    assert_int_equal(weft_context_get_plugin(context(), 0, NULL), WEFT_ERR_INVALID);
    assert_int_equal(weft_context_get_setting(context(), 0, &(weft_setting_info_t){0}),
                     WEFT_ERR_INVALID);
}

/* Only C can pass such values. */
TEST(a_value_outside_its_enumeration_is_refused) {
    assert_int_equal(create(NULL), WEFT_OK);
    weft_region_t *region = NULL;
    const weft_region_params_t *odd = WEFT_PARAMS(weft_region_params_t, .persistence = 99);
    assert_int_equal(weft_region_allocate(context(), 8, odd, &region), WEFT_ERR_INVALID);
    assert_contains(weft_last_error(), "99 is not a weft_persistence_t");
    assert_int_equal(weft_region_allocate(context(), 8, NULL, &region), WEFT_OK);
    assert_int_equal(weft_region_prefetch(region, 0, 8, 99), WEFT_ERR_INVALID);
    assert_contains(weft_last_error(), "99 is not a weft_advice_t");
    weft_region_destroy(region);

    weft_worker_t *worker = NULL;
    weft_endpoint_t *endpoint = NULL;
    weft_key_t *key = NULL;
    const void *address = NULL;
    size_t length = 0;
    assert_int_equal(weft_worker_create(context(), NULL, &worker), WEFT_OK);
    assert_int_equal(weft_worker_address(worker, &address, &length), WEFT_OK);
    assert_int_equal(weft_endpoint_create(worker, address, length, NULL, &endpoint), WEFT_OK);
    assert_int_equal(weft_key_from_number(context(), 1, &key), WEFT_OK);
    assert_int_equal(weft_rma_flush(endpoint, key, 0, 8, 99, NULL), WEFT_ERR_INVALID);
    assert_contains(weft_last_error(), "99 is not a weft_flush_level_t");
    weft_key_destroy(key);
    weft_endpoint_destroy(endpoint);
    weft_worker_destroy(worker);
}

TEST(an_older_struct_is_filled_only_as_far_as_it_goes) {
    assert_int_equal(create(NULL), WEFT_OK);
    weft_setting_info_t info = {.size = offsetof(weft_setting_info_t, origin), .origin = "mine"};
    assert_int_equal(weft_context_get_setting(context(), 0, &info), WEFT_OK);
    assert_string_equal(info.name, "WEFT_TRANSPORTS");
    assert_string_equal(info.origin, "mine");
}

/* Returns whether a new context had its best plugin. */
static int make_and_destroy(void) {
    weft_context_t *own = NULL;
    weft_plugin_info_t info = {.size = sizeof info};
    const int worked = weft_context_create(NULL, &own) == WEFT_OK &&
                       weft_context_get_plugin(own, 0, &info) == WEFT_OK && info.selected;
    weft_context_destroy(own);
    return worked;
}

enum { THREADS = 4, ROUNDS = 25 };

static void *make_many(void *successes) {
    for (int round = 0; round < ROUNDS; ++round) {
        *(int *)successes += make_and_destroy();
    }
    return NULL;
}

TEST(threads_make_and_destroy_contexts_at_once) {
    pthread_t threads[THREADS];
    int successes[THREADS] = {0};
    for (int i = 0; i < THREADS; ++i) {
        assert_int_equal(pthread_create(&threads[i], NULL, make_many, &successes[i]), 0);
    }
    int total = 0;
    for (int i = 0; i < THREADS; ++i) {
        pthread_join(threads[i], NULL);
        total += successes[i];
    }
    assert_int_equal(total, THREADS * ROUNDS);
}

TEST(a_child_may_destroy_what_it_inherited_and_make_its_own) {
    assert_int_equal(create(NULL), WEFT_OK);
    const pid_t child = fork();
    if (child == 0) {
        weft_context_destroy(context());
        _exit(make_and_destroy() ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_library_describes_itself),
        CASE(wrong_arguments_are_refused),
        CASE(a_value_outside_its_enumeration_is_refused),
        CASE(an_older_struct_is_filled_only_as_far_as_it_goes),
        CASE(threads_make_and_destroy_contexts_at_once),
        CASE(a_child_may_destroy_what_it_inherited_and_make_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
