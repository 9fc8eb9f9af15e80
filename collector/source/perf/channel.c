#include "collector/source/perf/channel.h"

#include "core/base/files.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RESERVED_DESCRIPTORS = 500 };

int perf_event_open(struct perf_event_attr *attr, pid_t tid, int cpu)
{
    attr->size = sizeof *attr;
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_event_works(const struct perf_event_attr *attr)
{
    struct perf_event_attr trial = *attr;
    trial.disabled = true;
    AUTO_CLOSE int fd = perf_event_open(&trial, 0, -1);
    return fd >= 0;
}

/* Adds the CPUs of a list like 0-3,8. */
static void add_online_cpus(struct channel *channel)
{
    AUTO_BUFFER struct buffer list = {0};
    if (!file_read("/sys/devices/system/cpu/online", &list) || list.size == 0)
        buffer_format(&list, "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
    buffer_text(&list);
    for (char *next = list.data; *next >= '0' && *next <= '9'; next += *next == ',') {
        long first = strtol(next, &next, 10);
        long last = *next == '-' ? strtol(next + 1, &next, 10) : first;
        for (long cpu = first; cpu <= last; cpu++)
            ARRAY_PUSH(channel->cpus, (struct channel_cpu){.number = (int)cpu, .holder_fd = -1});
    }
}

bool channel_map_rings(struct channel *channel, size_t size, size_t waking_bytes)
{
    struct perf_event_attr holder = {.type = PERF_TYPE_SOFTWARE,
                                     .config = PERF_COUNT_SW_DUMMY,
                                     .disabled = true,
                                     .exclude_kernel = true,
                                     .use_clockid = true,
                                     .clockid = channel->attr.clockid,
                                     .watermark = true,
                                     .wakeup_watermark = (uint32_t)waking_bytes};
    add_online_cpus(channel);
    ARRAY_EACH (cpu, channel->cpus) {
        cpu->holder_fd = perf_event_open(&holder, 0, cpu->number);
        if (cpu->holder_fd < 0 || !ring_map(&cpu->ring, cpu->holder_fd, size))
            return false;
    }
    return true;
}

void channel_borrow_rings(struct channel *channel, const struct channel *lender,
                          void (*event_opened)(void *context, uint64_t id), void *context)
{
    ARRAY_EACH (cpu, lender->cpus)
        ARRAY_PUSH(channel->cpus, (struct channel_cpu){.number = cpu->number,
                                                       .holder_fd = cpu->holder_fd,
                                                       .ring.size = cpu->ring.size});
    channel->event_opened = event_opened;
    channel->context = context;
}

void channel_unmap_rings(struct channel *channel)
{
    ARRAY_EACH (cpu, channel->cpus) {
        ring_unmap(&cpu->ring);
        fd_close(&cpu->holder_fd);
    }
    channel->cpus.count = 0;
}

bool channel_add_thread(struct channel *channel, pid_t tid, bool from_exec)
{
    struct perf_event_attr attr = channel->attr;
    attr.disabled = attr.enable_on_exec = from_exec;
    /* Some must be left for the mapped files, without which no stack has callers or names. */
    long limit = sysconf(_SC_OPEN_MAX), last_usable = limit - MIN(limit / 2, RESERVED_DESCRIPTORS);
    ARRAY_EACH (cpu, channel->cpus) {
        int fd = perf_event_open(&attr, tid, cpu->number);
        if (fd < 0)
            return false;
        ARRAY_PUSH(channel->fds, fd);
        if (fd > last_usable) {
            errno = EMFILE;
            return false;
        }
        if (channel->event_opened) {
            uint64_t id = 0;
            if (ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
                return false;
            channel->event_opened(channel->context, id);
        }
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->holder_fd) != 0)
            return false;
    }
    return true;
}

void channel_disable(struct channel *channel)
{
    ARRAY_EACH (fd, channel->fds)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

struct channel_totals channel_read_totals(const struct channel *channel)
{
    struct channel_totals sum = {0};
    ARRAY_EACH (fd, channel->fds) {
        struct channel_totals one = {0};
        if (read(*fd, &one, sizeof one) > 0) {
            sum.count += one.count;
            sum.lost += one.lost;
        }
    }
    return sum;
}

void channel_deinit(struct channel *channel)
{
    ARRAY_EACH (fd, channel->fds)
        close(*fd);
    if (!channel->event_opened)
        channel_unmap_rings(channel);
    free(channel->fds.items);
    free(channel->cpus.items);
}
