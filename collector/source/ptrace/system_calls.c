#include "collector/source/ptrace/system_calls.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

/* The kernel's ERESTARTNOHAND: a signal of the program's own, with a handler, still gives EINTR. */
enum { RESTART_UNLESS_HANDLED = -514 };
enum { SYS_EPOLL_PWAIT2 = 441, SYS_IO_URING_ENTER = 426 };

/* Those that say EINTR with no handler run, and have then done nothing: see signal(7). */
static bool is_repeatable(long number)
{
    static const long calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait,  SYS_EPOLL_PWAIT2,   SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, SYS_IO_URING_ENTER, SYS_accept,          SYS_accept4,
        SYS_connect,    SYS_read,         SYS_readv,          SYS_recvfrom,        SYS_recvmsg,
        SYS_recvmmsg,   SYS_write,        SYS_writev,         SYS_sendto,          SYS_sendmsg,
        SYS_sendmmsg,   SYS_sendfile,     SYS_splice,         SYS_getrandom};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i] == number)
            return true;
    return false;
}

static struct stat describe_descriptor(pid_t tid, uint64_t fd)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%u", tid, (unsigned)fd);
    return stat(path, &status) == 0 ? status : (struct stat){0};
}

/* /dev/zero, /dev/full and the random devices, from which reading twice loses nothing. */
static bool is_endless(struct stat file)
{
    unsigned device = minor(file.st_rdev);
    return S_ISCHR(file.st_mode) && major(file.st_rdev) == 1 &&
           (device == 5 || (device >= 7 && device <= 9));
}

static enum call_fate judge(pid_t tid, const struct system_call *call)
{
    if (call->result == -EINTR)
        return is_repeatable(call->number) ? CALL_RESTARTED : CALL_UNHARMED;
    uint64_t wanted = call->arguments[call->number == SYS_getrandom ? 1 : 2];
    if (call->result <= 0 || (uint64_t)call->result >= wanted)
        return CALL_UNHARMED;
    switch (call->number) {
    case SYS_getrandom:
        return CALL_RESTARTED;
    case SYS_read:
    case SYS_pread64:
        return is_endless(describe_descriptor(tid, call->arguments[0])) ? CALL_RESTARTED
                                                                        : CALL_UNHARMED;
    case SYS_recvfrom:
        return call->arguments[3] & MSG_WAITALL ? CALL_CUT_SHORT : CALL_UNHARMED;
    case SYS_write:
    case SYS_sendto:
        return CALL_CUT_SHORT;
    default:
        return CALL_UNHARMED;
    }
}

enum call_fate system_call_mend(const struct stop *stop)
{
    if (!stop->has_registers || arch_is_32_bit(&stop->registers))
        return CALL_UNHARMED;
    struct system_call call = arch_system_call(&stop->registers);
    enum call_fate fate = judge(stop->tid, &call);
    if (fate != CALL_RESTARTED)
        return fate;
    struct user_regs_struct registers = stop->registers;
    arch_set_system_call_result(&registers, RESTART_UNLESS_HANDLED);
    ptrace(PTRACE_SETREGS, stop->tid, NULL, &registers);
    return call.result == -EINTR ? CALL_UNHARMED : CALL_RESTARTED;
}
