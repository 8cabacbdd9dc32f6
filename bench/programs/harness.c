/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses a benchmark program's arguments, looks after its children, and prints its result. */
#include "harness.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

/* No product of two numbers that the programs form can overflow below it. */
static const uint64_t max_number = UINT32_MAX;

static char **arguments;
static FILE *result; /* Printed only if the whole run succeeds. */

static void explain(const char *format, va_list values) {
    (void)fprintf(stderr, "%s: ", program_invocation_short_name);
    (void)vfprintf(stderr, format, values);
    (void)fputc('\n', stderr);
}

void fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    explain(format, values);
    va_end(values);
    _exit(EXIT_FAILURE);
}

__attribute__((noreturn, format(printf, 1, 2))) static void refuse(const char *format, ...) {
    va_list values;
    va_start(values, format);
    explain(format, values);
    va_end(values);
    _exit(EXIT_USAGE);
}

void require_system(bool succeeded, const char *what) {
    if (!succeeded) {
        fail("%s: %s", what, strerror(errno));
    }
}

static const char *value_of(const char *key) {
    const size_t length = strlen(key);
    for (char **argument = arguments; *argument != NULL; ++argument) {
        if (strncmp(*argument, key, length) == 0 && (*argument)[length] == '=') {
            return *argument + length + 1;
        }
    }
    return NULL;
}

uint64_t number(const char *key, uint64_t fallback, uint64_t low) {
    const char *const text = value_of(key);
    if (text == NULL) {
        return fallback;
    }
    char *end = NULL;
    const uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end != '\0' || value < low || value > max_number) {
        refuse("%s must be a whole number from %llu to %llu", key, (unsigned long long)low,
               (unsigned long long)max_number);
    }
    return value;
}

bool chooses(const char *key, const char *usual, const char *other) {
    const char *const text = value_of(key);
    if (text != NULL && strcmp(text, usual) != 0 && strcmp(text, other) != 0) {
        refuse("%s must be %s or %s", key, usual, other);
    }
    return text != NULL && strcmp(text, other) == 0;
}

static bool is_listed(const char *argument, const char *keys) {
    for (; *keys != '\0'; keys += strspn(keys, " ")) {
        const size_t length = strcspn(keys, " ");
        if (strncmp(argument, keys, length) == 0 && argument[length] == '=') {
            return true;
        }
        keys += length;
    }
    return false;
}

static const benchmark_t *choose_benchmark(const char *name, const benchmark_t *benchmarks) {
    for (const benchmark_t *each = benchmarks; each->name != NULL; ++each) {
        if (strcmp(each->name, name) == 0) {
            return each;
        }
    }
    for (const benchmark_t *each = benchmarks; each->name != NULL; ++each) {
        (void)fprintf(stderr, "  %-12s keys: cpus %s\n", each->name, each->keys);
    }
    refuse("give one of those benchmarks, and then any KEY=VALUE");
}

/* The parent may be polling for a child that will never answer. */
static void on_child(int signal_number, siginfo_t *info, void *unused) {
    static const char words[] = "a forked process has failed\n";
    (void)signal_number, (void)unused;
    if (info->si_code != CLD_EXITED || info->si_status != 0) {
        (void)!write(STDERR_FILENO, words, sizeof words - 1);
        _exit(EXIT_FAILURE);
    }
}

static void prepare_process(void) {
    const struct sigaction action = {.sa_sigaction = on_child,
                                     .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP};
    require_system(sigaction(SIGCHLD, &action, NULL) == 0, "sigaction");
    struct rlimit files;
    require_system(getrlimit(RLIMIT_NOFILE, &files) == 0, "getrlimit");
    files.rlim_cur = files.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &files); /* If it matters, a later failure says so. */
}

int run_benchmark(int argc, char **argv, const benchmark_t *benchmarks) {
    const benchmark_t *const chosen = choose_benchmark(argc > 1 ? argv[1] : "", benchmarks);
    arguments = argv + 2;
    for (char **argument = arguments; *argument != NULL; ++argument) {
        if (!is_listed(*argument, chosen->keys) && !is_listed(*argument, "cpus")) {
            refuse("'%s' is not KEY=VALUE with one of: cpus %s", *argument, chosen->keys);
        }
    }
    prepare_process();
    char *text = NULL;
    size_t length = 0;
    result = open_memstream(&text, &length);
    require_system(result != NULL, "open_memstream");
    chosen->run();
    for (int status = 0; wait(&status) > 0;) {
        if (status != 0) {
            fail("a forked process has failed");
        }
    }
    require_system(fclose(result) == 0 &&
                       printf("{\"test\": \"%s\"%s}\n", chosen->name, text) > 0 &&
                       fflush(stdout) == 0,
                   "cannot print the result");
    free(text);
    return EXIT_SUCCESS;
}

void report(const char *key, double value) {
    (void)fprintf(result, ", \"%s\": %.9g", key, value);
}

void report_text(const char *key, const char *text) {
    (void)fprintf(result, ", \"%s\": \"", key);
    for (; *text != '\0'; ++text) {
        const bool plain = *text >= ' ' && *text <= '~' && *text != '"' && *text != '\\';
        (void)fprintf(result, plain ? "%c" : "\\u%04x", (unsigned char)*text);
    }
    (void)fputc('"', result);
}

void report_traffic(double seconds, uint64_t messages, size_t size) {
    const double rate = (double)messages / seconds;
    report("latency_us", 1e6 / rate);
    report("messages_per_s", rate);
    report("mib_per_s", rate * (double)size / (1 << 20));
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void pin(size_t index) {
    const char *text = value_of("cpus");
    if (text == NULL) {
        return;
    }
    for (size_t skipped = 0; skipped < index; ++skipped, ++text) {
        text = strchr(text, ',');
        if (text == NULL) {
            refuse("cpus must list at least %zu", index + 1);
        }
    }
    char *end = NULL;
    cpu_set_t set;
    CPU_ZERO(&set);
    const unsigned long cpu = strtoul(text, &end, 10);
    CPU_SET(cpu, &set);
    if (end == text || (*end != ',' && *end != '\0') ||
        sched_setaffinity(0, sizeof set, &set) != 0) {
        refuse("cpus: '%.*s' is not a CPU that is available", (int)strcspn(text, ","), text);
    }
}

/* Returns true in the child. */
static bool fork_bound(void) {
    const pid_t parent = getpid();
    const pid_t child = fork();
    require_system(child >= 0, "fork");
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) {
        _exit(EXIT_FAILURE);
    }
    return child == 0;
}

void fork_child(void (*work)(size_t), size_t argument) {
    if (fork_bound()) {
        work(argument);
        _exit(EXIT_SUCCESS);
    }
}

int fork_peer(void (*serve)(int socket)) {
    int ends[2];
    require_system(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0, "socketpair");
    pin(1); /* The child inherits it. */
    if (fork_bound()) {
        serve(ends[1]);
        _exit(EXIT_SUCCESS);
    }
    pin(0);
    close(ends[1]);
    return ends[0];
}

void give(int socket, const void *bytes, size_t length) {
    require_system(send(socket, bytes, length, MSG_NOSIGNAL) >= 0, "cannot write to the peer");
}

size_t take(int socket, void *bytes, size_t capacity) {
    const ssize_t length = recv(socket, bytes, capacity, 0);
    if (length <= 0) {
        fail("the peer has gone");
    }
    return (size_t)length;
}

void *shared_memory(size_t length) {
    void *const memory =
        mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require_system(memory != MAP_FAILED, "cannot map shared memory");
    return memset(memory, 0, length);
}

buffers_t make_buffers(size_t window) {
    buffers_t buffers = {.size = number("size", 8, 1), .touch = chooses("touch", "0", "1")};
    const size_t rotate = number("rotate", 0, 0);
    buffers.stride = (buffers.size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    const size_t least = buffers.touch || rotate != 0 ? window : 1;
    const size_t places = (rotate + buffers.stride - 1) / buffers.stride;
    buffers.length = (places > least ? places : least) * buffers.stride;
    void *memory = NULL;
    errno = posix_memalign(&memory, (size_t)getpagesize(), buffers.length);
    require_system(errno == 0, "cannot allocate the buffers");
    buffers.memory = memset(memory, 0, buffers.length);
    return buffers;
}
