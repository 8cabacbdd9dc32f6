/* SPDX-License-Identifier: BSD-3-Clause */
/* Does with system calls what mount, insmod, ip and rdma would do. */
#include "machine.h"

#include "../example.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <rdma/rdma_netlink.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static void mount_at(const char *directory, const char *type) {
    check_system(mkdir(directory, 0755) == 0 || errno == EEXIST, directory);
    check_system(mount(type, directory, type, 0, NULL) == 0, directory);
}

/* build.sh numbers the files so that each comes after those that it needs. */
static void load_modules(void) {
    struct dirent **entries = NULL;
    const int count = scandir("/modules", &entries, NULL, alphasort);
    check_system(count >= 0 && chdir("/modules") == 0, "/modules");
    for (int i = 0; i < count; ++i) {
        const char *name = entries[i]->d_name;
        if (name[0] != '.') {
            const int file = open(name, O_RDONLY | O_CLOEXEC);
            check_system(file >= 0 && syscall(SYS_finit_module, file, "", 0) == 0, name);
            close(file);
        }
        free(entries[i]);
    }
    free(entries);
}

static void start_interface(const char *name, const char *address) {
    const int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    check_system(control >= 0, "socket");
    struct ifreq request = {0};
    (void)snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    const struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {inet_addr(address)}};
    memcpy(&request.ifr_addr, &own, sizeof own);
    check_system(ioctl(control, SIOCSIFADDR, &request) == 0, name);
    check_system(ioctl(control, SIOCGIFFLAGS, &request) == 0, name);
    request.ifr_flags |= IFF_UP;
    check_system(ioctl(control, SIOCSIFFLAGS, &request) == 0, name);
    close(control);
}

typedef struct text_attribute {
    struct nlattr header;
    char text[IFNAMSIZ];
} text_attribute_t;

static text_attribute_t text_attribute(uint16_t type, const char *text) {
    text_attribute_t attribute = {.header = {.nla_len = sizeof attribute, .nla_type = type}};
    (void)snprintf(attribute.text, sizeof attribute.text, "%s", text);
    return attribute;
}

/* rdma link add DEVICE type rxe netdev INTERFACE */
static void add_soft_roce(const char *device, const char *interface) {
    const struct {
        struct nlmsghdr header;
        text_attribute_t attributes[3];
    } request = {{.nlmsg_len = sizeof request,
                  .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_NEWLINK),
                  .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK},
                 {text_attribute(RDMA_NLDEV_ATTR_DEV_NAME, device),
                  text_attribute(RDMA_NLDEV_ATTR_LINK_TYPE, "rxe"),
                  text_attribute(RDMA_NLDEV_ATTR_NDEV_NAME, interface)}};
    struct {
        struct nlmsghdr header;
        struct nlmsgerr verdict;
    } reply;
    const int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
    check_system(kernel >= 0 && send(kernel, &request, sizeof request, 0) > 0 &&
                     recv(kernel, &reply, sizeof reply, 0) == sizeof reply,
                 "RDMA netlink");
    errno = -reply.verdict.error;
    check_system(errno == 0, device);
    close(kernel);
}

void machine_set_up(void) {
    mount_at("/dev", "devtmpfs");
    mount_at("/proc", "proc");
    mount_at("/sys", "sysfs");
    const struct rlimit unlimited = {RLIM_INFINITY, RLIM_INFINITY};
    check_system(setrlimit(RLIMIT_MEMLOCK, &unlimited) == 0, "the limit on locked memory");
    load_modules();
    start_interface("lo", "127.0.0.1");
    start_interface("dummy0", "192.0.2.1");
    add_soft_roce("rxe0", "dummy0");
}
