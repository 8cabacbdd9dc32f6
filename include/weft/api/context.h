/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Contexts: settings, plugins and the log. Every call may come from any thread.
 */
#ifndef WEFT_API_CONTEXT_H
#define WEFT_API_CONTEXT_H

#include <weft/api/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How much a log line matters, most first. */
typedef enum weft_log_level {
    WEFT_LOG_ERROR,
    WEFT_LOG_WARN,
    WEFT_LOG_INFO,
    WEFT_LOG_DEBUG,
    WEFT_LOG_TRACE
} weft_log_level_t;

/** Takes one whole log line, without a newline, on any thread. It must not call Weft. */
typedef void (*weft_log_handler_t)(void *user_data, weft_log_level_t level, const char *line);

/** Flags of ::weft_context_params_t. */
enum {
    /** Succeed even if no transport is usable, so that the reasons can be read. */
    WEFT_CONTEXT_INSPECT = 1 << 0
};

/** For weft_context_create(). */
typedef struct weft_context_params {
    size_t size;
    uint64_t flags; /**< `WEFT_CONTEXT_*`. */
    /** `NAME=value` strings, ended by NULL, for the core and for plugins. The `WEFT_` prefix is
     * optional. They override the environment, which overrides the configuration file. */
    const char *const *settings;
    weft_log_handler_t log_handler; /**< Takes the log in place of standard error or the file. */
    void *log_user_data;
    /** Runs once after the last line, when the context and all that was made from it are gone. Not
     * if weft_context_create() fails. */
    void (*log_release)(void *log_user_data);
    /** As `settings`, but they only replace Weft's defaults: the file and the environment win. */
    const char *const *defaults;
} weft_context_params_t;

/** Reads the settings and loads the plugins.
 * @retval WEFT_ERR_SETTING A bad value, an unknown transport, or an unknown name in `settings`.
 * @retval WEFT_ERR_UNSUPPORTED No chosen transport is usable. */
WEFT_API weft_status_t weft_context_create(const weft_context_params_t *params,
                                           weft_context_t **context);

/** Gives up the handle. Workers, regions and keys made from it go on working. */
WEFT_API void weft_context_destroy(weft_context_t *context);

/** A transport, and whether it can be used. Strings in it live as long as the context. */
typedef struct weft_plugin_info {
    size_t size;
    const char *name;
    const char *summary;
    const char *path;   /**< The file that was loaded; empty if built in or not found. */
    const char *reason; /**< Why it is not available or not selected; else empty. */
    const char *const *devices;
    size_t device_count;
    int builtin;
    int available; /**< It loaded, and it can work on this machine. */
    int selected;  /**< Available, and allowed by `WEFT_TRANSPORTS` and `WEFT_DEVICES`. */
} weft_plugin_info_t;

/** Describes plugin number `index`, best first.
 * @retval WEFT_ERR_NOT_FOUND `index` is past the last. */
WEFT_API weft_status_t weft_context_get_plugin(const weft_context_t *context, size_t index,
                                               weft_plugin_info_t *info);

/** A setting, and where its value came from. Strings in it live as long as the context. */
typedef struct weft_setting_info {
    size_t size;
    const char *name;  /**< As a variable: `WEFT_LOG_LEVEL`. */
    const char *value; /**< In force, in its canonical spelling. */
    const char *default_value;
    const char *origin; /**< "default", "file", "environment" or "api". */
    const char *accepts;
    const char *meaning;
} weft_setting_info_t;

/** Describes setting number `index`.
 * @retval WEFT_ERR_NOT_FOUND `index` is past the last. */
WEFT_API weft_status_t weft_context_get_setting(const weft_context_t *context, size_t index,
                                                weft_setting_info_t *info);

#ifdef __cplusplus
}
#endif

#endif
