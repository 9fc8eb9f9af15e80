/* Spins on the clock for a second, and prints the percentage of it in which it was held up. Pauses
 * of over half a millisecond are other programs' turns, and are left out.
 * usage: stolen_time [KIB_OF_STACK] */
#include "../targets/busy.h"

#include <string.h>

static FRAME double spin(void)
{
    double running = 0, held = 0;
    for (double last = now(CLOCK_MONOTONIC); running + held < 1;) {
        double time = now(CLOCK_MONOTONIC), gap = time - last;
        if (gap < 1e-6)
            running += gap;
        else if (gap < 500e-6)
            held += gap;
        last = time;
    }
    return 100 * held / (running + held);
}

static FRAME double descend(long kib)
{
    char used[4096];
    memset(used, 1, sizeof used);
    double result = kib >= 4 ? descend(kib - 4) : spin();
    __asm__ volatile("" : : "r"(used) : "memory");
    return result;
}

int main(int argc, char **argv)
{
    /* A profiler's start is no part of its cost for each sample. */
    busy_for(0.3);
    printf("%.3f\n", descend(argc > 1 ? strtol(argv[1], NULL, 10) : 0));
    return 0;
}
