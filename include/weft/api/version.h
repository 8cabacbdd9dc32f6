/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * The version of the headers and of the running library. Every call may come from any thread.
 */
#ifndef WEFT_API_VERSION_H
#define WEFT_API_VERSION_H

#include <weft/api/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_VERSION_MAJOR 0 /**< Rises when existing programs must be changed or rebuilt. */
#define WEFT_VERSION_MINOR 1 /**< Rises when the API grows. */
#define WEFT_VERSION_PATCH 0 /**< Rises with each release that only mends. */

/** A version as one number, in the order of releases. */
#define WEFT_MAKE_VERSION(major, minor, patch) (1000000 * (major) + 1000 * (minor) + (patch))
/** The version of these headers: `#if WEFT_API_VERSION >= WEFT_MAKE_VERSION(0, 2, 0)`. */
#define WEFT_API_VERSION                                                                           \
    WEFT_MAKE_VERSION(WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR, WEFT_VERSION_PATCH)

/** The running library's version, such as "0.1.0". */
WEFT_API const char *weft_version(void);

/** The running library's flavour: "release", or "debug" with assertions and trace logging. */
WEFT_API const char *weft_flavor(void);

#ifdef __cplusplus
}
#endif

#endif
