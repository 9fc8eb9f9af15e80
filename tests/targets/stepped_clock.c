/* To be preloaded: the time of day is an hour ahead once there is a file called "stepped". */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && access("stepped", F_OK) == 0)
        time->tv_sec += 3600;
    return result;
}
