/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * The transport ABI: what a plugin gives the core, and what the core gives a plugin.
 *
 * A plugin opens one **port** for each worker. A port makes and accepts **links**: reliable,
 * ordered, duplex pipes of **frames**. A frame is a short header and a payload, both opaque to the
 * plugin and delivered with the boundary between them intact. Matching, rendezvous, flow control
 * and timers are the core's.
 *
 * Calls on one port never overlap, but for this: the host's callbacks may call `send`, `read`,
 * `revoke`, `post`, `drain`, `sever`, `query`, `watch`, `paths`, `listen`, `unlisten` and `adopt`.
 * A plugin calls the host only from `poll` (`log` and `account` excepted), and no exception may
 * leave a plugin. Different ports may be used by different threads at once.
 *
 * Structs with a `size` grow at their ends. The others keep their layout: what a later release adds
 * to a port, link or path comes through a new call in ::weft_plugin_t.
 */
#ifndef WEFT_PLUGIN_H
#define WEFT_PLUGIN_H

#include <weft/domain.h>
#include <weft/weft.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Changes only if existing plugins stop working. Tables grow at their ends without changing it. */
#define WEFT_PLUGIN_ABI 1

/** The longest frame header. Its length is a multiple of 8, and at least 8. */
#define WEFT_FRAME_MAX_HEADER 64
/** Every link carries at least this much payload in a frame. */
#define WEFT_FRAME_MIN_PAYLOAD 4096
/** The most pieces that a payload is sent or read in. */
#define WEFT_FRAME_MAX_IOV 16
/** The longest port address. */
#define WEFT_PORT_MAX_ADDRESS 4096
/** The longest ticket for shared memory. */
#define WEFT_SHARE_MAX_TICKET 64

/** Defines a plugin's one entry point, `const weft_plugin_t *weft_plugin_<name>(void)`. The
 * loadable file is `libweft-<name>.so`; the same source can be built in. */
#ifdef __cplusplus
#define WEFT_PLUGIN_ENTRY(name) extern "C" WEFT_API const weft_plugin_t *weft_plugin_##name(void)
#else
#define WEFT_PLUGIN_ENTRY(name) WEFT_API const weft_plugin_t *weft_plugin_##name(void)
#endif

/** How a setting's text is read into a ::weft_setting_value_t. */
typedef enum weft_setting_type {
    WEFT_SETTING_SWITCH,  /**< on/off, yes/no, true/false, 1/0; `number` is 1 or 0. */
    WEFT_SETTING_INTEGER, /**< Not negative. */
    WEFT_SETTING_SIZE,    /**< Bytes, with K, M, G or T for powers of 1024. */
    WEFT_SETTING_TIME,    /**< With a unit, from ns to h; `number` is in nanoseconds. */
    WEFT_SETTING_CHOICE,  /**< One of `words`; `number` is its index. */
    WEFT_SETTING_LIST,    /**< Comma-separated; `text` has it without spaces or quotes. */
    WEFT_SETTING_TEXT     /**< A path or a name, with its letter case kept. */
} weft_setting_type_t;

/** The `number` of an integer, size or time that was given as its setting's special word. */
#define WEFT_SETTING_SPECIAL UINT64_MAX

/** Declares one of a plugin's settings. The core parses it, checks it and lists it. */
typedef struct weft_setting {
    const char *name; /**< `RING_SIZE` in plugin `shm` is `WEFT_SHM_RING_SIZE`. */
    weft_setting_type_t type;
    const char *default_value;
    uint64_t min; /**< Bounds of an integer, size or time. A `max` of zero means none. */
    uint64_t max;
    /** For a choice, its comma-separated words. For an integer, size or time, NULL or one special
     * word that it also accepts, such as "auto" or "never". For a text, NULL or a phrase that says
     * what it accepts. */
    const char *words;
    const char *meaning;
    /** For a text, optional: whether this value, without its quotes, is good. */
    int (*accepts)(const char *text);
} weft_setting_t;

/** A setting's value in force; ::weft_setting_type_t says what `number` means. */
typedef struct weft_setting_value {
    uint64_t number;
    const char *text; /**< The canonical spelling. */
} weft_setting_value_t;

/** The start of a plugin's own port object. */
typedef struct weft_port {
    const void *address; /**< What a peer's `connect` is given. Constant while the port is open. */
    size_t address_length;
    /** Readable when `poll` has work, once `arm` has answered ::WEFT_OK; may go into an epoll set.
     */
    int fd;
} weft_port_t;

enum {
    /** `send` never answers ::WEFT_IN_PROGRESS, so the core needs no request to send. */
    WEFT_LINK_SENDS_AT_ONCE = 1 << 0,
    /** `read` may work on this link. */
    WEFT_LINK_READS = 1 << 1,
    /** Both ends are on one host, so it ends only if one of them does. The core then keeps no
     * copies for it and adds no rail beside it. */
    WEFT_LINK_LOCAL = 1 << 2,
    /** From `dial` or a listener, over a device that the port may not use for data. */
    WEFT_LINK_SETUP_ONLY = 1 << 3,
    /** A hint that the core sets during `frame`: the application has run out of receives, and would
     * post more if `poll` returned. A plugin whose frames can wait may clear it and stop there. */
    WEFT_LINK_SATED = 1 << 4
};

/** The start of a plugin's own link object. The strings are never NULL; the other fields hold from
 * `up` or `incoming` on. */
typedef struct weft_link {
    void *owner;         /**< The core's. */
    uint64_t flags;      /**< `WEFT_LINK_*`. */
    size_t max_payload;  /**< The most that `send` takes; at least ::WEFT_FRAME_MIN_PAYLOAD. */
    size_t eager_limit;  /**< Longer messages do better by rendezvous. */
    size_t read_minimum; /**< From this length on a read beats frames; SIZE_MAX if it never does. */
    const char *device;
    const char *remote; /**< The far end, for people: "[::1]:4000", "pid 17". */
    uint64_t bandwidth; /**< The device's, in bytes a second; zero if unknown. */
    /** Set before `incoming` if a listener took the link: what `listen` was given as `owner`. */
    void *listener;
    /** The two ends of a link from `dial` or a listener; else NULL. */
    const struct sockaddr *local_address;
    const struct sockaddr *remote_address;
    /** The rest is zero without `post`. Bit `1 << opcode` for each ::weft_work_opcode_t. */
    uint64_t opcodes;
    weft_domain_t *domain;    /**< Lasts as long as the link. */
    uint64_t peer_domain;     /**< The weft_domain_t::id of the far end. */
    size_t zero_copy_minimum; /**< From this payload on, ::WEFT_WORK_SEND beats `send`. */
} weft_link_t;

/** What a link has asked of its device; see ::weft_link_info_t. Zeroed by the core. */
typedef struct weft_link_stats {
    size_t size;
    uint64_t queue_pair;
    uint64_t work_requests;
    uint64_t doorbells;
    uint64_t send_completions;
    uint64_t receive_completions;
    uint64_t retransmissions;
    uint64_t bytes_in_transit;
} weft_link_stats_t;

/** One way to reach a peer's port. */
typedef struct weft_path {
    char device[64]; /**< The local device that it leaves by. Paths on different ones are rails. */
    int local;       /**< Its link would be ::WEFT_LINK_LOCAL. */
} weft_path_t;

/** The start of a plugin's own listener object. */
typedef struct weft_listening {
    struct sockaddr_storage address; /**< With the port that was bound. */
} weft_listening_t;

/** A plugin's own object: an accepted connection that belongs to no port. */
typedef struct weft_parked weft_parked_t;

/** The core's side of a port; it outlives the port. */
typedef struct weft_host weft_host_t;
struct weft_host {
    size_t size;
    weft_log_level_t log_level; /**< Lines above this level are dropped. */
    void (*log)(const weft_host_t *host, weft_log_level_t level, const char *line);

    /** A peer opened this link, and it is up. On an error the plugin destroys it at once. */
    weft_status_t (*incoming)(const weft_host_t *host, weft_link_t *link);
    /** A link from `connect` can carry frames. */
    void (*up)(weft_link_t *link);
    /** A frame arrived. Both parts are aligned to 8 bytes and stay valid until the call returns,
     * whatever it sends. `payload` is NULL only if `place` took it. */
    void (*frame)(weft_link_t *link, const void *header, size_t header_length, const void *payload,
                  size_t length);
    /** Optional for the plugin: asks where the payload of the next frame belongs, to receive it in
     * place. The answer holds only until the next call to the host or the end of `poll`, so ask
     * again before each further piece. A first NULL means "deliver it through `frame`"; a later one
     * means "drop the rest". After the last piece call `frame`, with a NULL payload. */
    void *(*place)(weft_link_t *link, const void *header, size_t header_length, size_t length);
    /** The `count` oldest frames for which `send` answered ::WEFT_IN_PROGRESS have left. */
    void (*sent)(weft_link_t *link, size_t count);
    /** `send` answered ::WEFT_ERR_BUSY, and is now worth another try. */
    void (*writable)(weft_link_t *link);
    /** The link failed to connect (::WEFT_ERR_UNREACHABLE), was hung up or reset
     * (::WEFT_ERR_PEER_LOST), fell silent (::WEFT_ERR_TIMED_OUT), was misused by the peer
     * (::WEFT_ERR_PROTOCOL) or broke because the peer's device refused a key (::WEFT_ERR_ACCESS).
     * Every frame that arrived has been delivered, no callback follows, and it is as after `sever`.
     * The core still calls `retire`. */
    void (*down)(weft_link_t *link, weft_status_t status, const char *reason);
    /** The link's oldest unfinished work has succeeded. Work that fails takes the link down. */
    void (*done)(weft_link_t *link, uint64_t value);
    /** NULL unless memory is tracked; at any time, from any thread. Counts an allocation, or with
     * negative `bytes` its release, under a short name such as "tcp buffers". */
    void (*account)(const weft_host_t *host, const char *purpose, int64_t bytes);
};

/** What `open` is given; valid only during the call, except `host`. */
typedef struct weft_port_params {
    size_t size;
    const weft_host_t *host;
    const weft_setting_value_t *settings; /**< In the order of weft_plugin_t::settings. */
    /** Those from `probe` that may carry data. With none, the port serves only `listen`, `dial` and
     * `adopt`, and needs no address. */
    const char *const *devices;
    size_t device_count;
} weft_port_params_t;

enum {
    /** Look at everything, even if that takes system calls. The core sets it every few
     * milliseconds, after a sleep, after a long idle run, and during its handshakes. Without it a
     * port may skip what is unlikely to have work. */
    WEFT_POLL_THOROUGH = 1 << 0
};

/** A plugin's constant table. Calls that are not marked optional are required. */
typedef struct weft_plugin {
    uint32_t abi;  /**< ::WEFT_PLUGIN_ABI. */
    uint32_t size; /**< `sizeof(weft_plugin_t)`. */
    const char *name;
    const char *summary;
    unsigned priority; /**< The highest that reaches a peer is used: shm 100, rc 60, tcp 10. */
    const weft_setting_t *settings;
    size_t setting_count;

    /** Calls `found` for each usable device, or fails if the transport cannot work here. */
    weft_status_t (*probe)(void (*found)(void *arg, const char *device), void *arg,
                           weft_reason_t *reason);
    /** Makes a worker's port. If it fails, the worker does without this plugin. */
    weft_status_t (*open)(const weft_port_params_t *params, weft_port_t **port,
                          weft_reason_t *reason);
    /** Every link that the core knows has been retired by now. */
    void (*close)(weft_port_t *port);
    /** Does a bounded amount of work without blocking; returns non-zero if there was any. */
    unsigned (*poll)(weft_port_t *port, unsigned flags);
    /** ::WEFT_OK promises that weft_port_t::fd becomes readable as soon as `poll` has anything to
     * do, and holds until the next `poll` or `send`. Else ::WEFT_ERR_BUSY: poll first. */
    weft_status_t (*arm)(weft_port_t *port);

    /** Starts a link over path number `path` (see `paths`) to the port with this address, without
     * blocking. `up` or `down` follows. The address is untrusted input.
     * @retval WEFT_ERR_NOT_FOUND There is no such path, and there never will be.
     * Any other error may pass.
     *
     * A plugin that only sets connections up has `listen` and `dial` in its place. Its port is
     * opened on first use, has no address, and is given the devices that it may use. */
    weft_status_t (*connect)(weft_port_t *port, const void *address, size_t length, unsigned path,
                             weft_link_t **link, weft_reason_t *reason);
    /** Destroys a link. Frames that have left still arrive, as far as the transport can see to it.
     * From now on the peer's `read` fails, and its `down` follows. */
    void (*retire)(weft_link_t *link);

    /** Takes a frame whole or not at all, and keeps no pointer to it.
     * @retval WEFT_OK It has left the process, and so has every frame before it.
     * @retval WEFT_IN_PROGRESS It was copied and leaves in a later `poll`; `sent` follows.
     * @retval WEFT_ERR_BUSY Not taken; `writable` follows, or `down` if the link is broken. */
    weft_status_t (*send)(weft_link_t *link, const void *header, size_t header_length,
                          const struct iovec *payload, size_t count);

    /** Optional. Copies from `address` in the peer's process, and succeeds only if the peer had not
     * retired the link when the last byte was read. After any error the core uses frames. */
    weft_status_t (*read)(weft_link_t *link, uint64_t address, const struct iovec *to,
                          size_t count);
    /** Required with `read`, and callable from the host's callbacks. Makes every `read` by the peer
     * fail from now on, including one that has not finished. Frames are not affected. */
    void (*revoke)(weft_link_t *link);

    /** Optional, with `attach`; from any thread. Writes a ticket by which processes on this host
     * can open the memory file `fd` for as long as it stays open here. */
    weft_status_t (*share)(int fd, void *ticket, size_t *length, weft_reason_t *reason);
    /** Opens the memory file of a ticket, which is untrusted input, for reading and writing. */
    weft_status_t (*attach)(const void *ticket, size_t length, int *fd, weft_reason_t *reason);

    /** Optional; without it there is only path 0. Describes up to `max` paths to the port with this
     * address, in the order that `connect` numbers them, and sends nothing. The numbers do not
     * change while the port is open, even if devices go down. Returns how many; if none, `reason`
     * says why. */
    size_t (*paths)(weft_port_t *port, const void *address, size_t length, weft_path_t *paths,
                    size_t max, weft_reason_t *reason);

    /** Optional, for links that can be lost silently. From now on `down` follows such a loss within
     * `timeout_ns`, whether the link is idle, busy or full, but never because the peer's process
     * makes no progress. The core calls it on both ends of a link that is up, and may call it
     * again.
     * ::WEFT_FOREVER ends the watch. */
    void (*watch)(weft_link_t *link, uint64_t timeout_ns);

    /** Optional, with the next five. Listens on an `AF_INET` or `AF_INET6` address; the unspecified
     * IPv6 address takes both families. Links arrive through `incoming`.
     * @retval WEFT_ERR_UNSUPPORTED Not on this address; the listener does without this plugin. */
    weft_status_t (*listen)(weft_port_t *port, const struct sockaddr *address, void *owner,
                            weft_listening_t **listening, weft_reason_t *reason);
    /** Stops listening, and frees the port number at once. Links that it took go on. */
    void (*unlisten)(weft_listening_t *listening);
    /** As `connect`, to a listener. `local` is an address to bind to, or NULL. A `down` with
     * ::WEFT_ERR_TIMED_OUT in place of `up` asks for another try. */
    weft_status_t (*dial)(weft_port_t *port, const struct sockaddr *remote,
                          const struct sockaddr *local, weft_link_t **link, weft_reason_t *reason);
    /** In place of `retire`, for a listener's link that has delivered one frame and sent none:
     * destroys the link but keeps its connection. Returns NULL if that is gone. */
    weft_parked_t *(*park)(weft_link_t *link);
    /** Makes a link, which is up, on any port of this plugin. Uses up `parked` even if it fails. */
    weft_status_t (*adopt)(weft_port_t *port, weft_parked_t *parked, weft_link_t **link,
                           weft_reason_t *reason);
    /** From any thread: sends one last short frame if it can, without blocking, and hangs up. */
    void (*dismiss)(weft_parked_t *parked, const void *header, size_t header_length,
                    const void *payload, size_t length);

    /** Optional, with the next three; from any thread. Gives the domain that links over a device
     * from `probe` have. */
    weft_status_t (*open_domain)(const char *device, const weft_setting_value_t *settings,
                                 weft_domain_t **domain, weft_reason_t *reason);
    /** Takes work, which takes effect after the link's earlier writes.
     * @retval WEFT_IN_PROGRESS `done` or `down` follows, with no call but `poll`.
     * @retval WEFT_ERR_BUSY As for `send`. */
    weft_status_t (*post)(weft_link_t *link, const weft_work_t *work);
    /** Returns once no work posted so far touches the core's memory or registrations any more. It
     * waits for that work while it advances, and if it stalls severs the link. `done` or `down`
     * follows in a later `poll` as ever. The core calls it before it retires a link with work. */
    void (*drain)(weft_link_t *link);
    /** Breaks the link. On return it touches no memory of the core's or the application's, for
     * either side. `down` follows, at both ends. */
    void (*sever)(weft_link_t *link);

    /** Optional. */
    void (*query)(weft_link_t *link, weft_link_stats_t *stats);

    /** Optional, with `expand`; from any thread. Writes as much of a port's own address as fits
     * `room` bytes, and returns its length: zero if that would reach nothing. */
    size_t (*abridge)(const void *address, size_t length, void *abridged, size_t room);
    /** Makes an address for `connect`, of at most ::WEFT_PORT_MAX_ADDRESS bytes, from one that a
     * peer abridged, which is untrusted input. Returns its length: zero if it is malformed. */
    size_t (*expand)(const void *abridged, size_t length, void *address);

    /** Optional, and callable wherever `send` is. Sends off what `send` has copied, as far as there
     * is room. `sent` still follows in a later `poll`. */
    void (*push)(weft_link_t *link);
} weft_plugin_t;

#ifdef __cplusplus
}
#endif

#endif
