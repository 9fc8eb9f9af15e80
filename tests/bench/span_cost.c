/* Prints the nanoseconds that one span takes, and two reads of the clock: the medians of rounds,
 * in turns. usage: span_cost [on [NAMES]] */
#include <flamefold.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 100, CALLS = 5000 };

static __attribute__((noinline)) void read_clocks(void)
{
    struct timespec now;
    for (int i = 0; i < 2 * CALLS; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static __attribute__((noinline)) void run_spans(void)
{
    for (int i = 0; i < CALLS; i++) {
        FLAMEFOLD_SCOPE("backend_inference");
        __asm__ volatile("" ::: "memory");
    }
}

static __attribute__((noinline)) void run_many_names(char (*names)[32], int count)
{
    for (int i = 0, name = 0; i < CALLS; i++, name = name + 1 < count ? name + 1 : 0)
        flamefold_end(flamefold_begin(names[name]));
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static double median(int64_t *times)
{
    qsort(times, ROUNDS, sizeof *times, compare);
    return (double)times[ROUNDS >> 1] / CALLS;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "on") == 0)
        flamefold_enable();
    static char names[CALLS][32];
    int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    for (int i = 0; i < CALLS; i++)
        snprintf(names[i], sizeof *names, "backend_step_%04d", i);
    int64_t clocks[ROUNDS], spans[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        flamefold_stopwatch watch = flamefold_stopwatch_start();
        read_clocks();
        clocks[round] = flamefold_stopwatch_lap(&watch);
        if (count > 0)
            run_many_names(names, count);
        else
            run_spans();
        spans[round] = flamefold_stopwatch_lap(&watch);
        /* Lets a recorder empty the ring, so that the events are written and not dropped. */
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
    printf("%.2f %.2f\n", median(spans), median(clocks));
    return 0;
}
