/* Works, starts threads and waits, and notices if any of that is disturbed. It prints "ready", and
 * after a line of input "sound". usage: witness [SLEEPING_THREADS] */
#include "busy.h"

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>

static void expect(int condition, const char *complaint)
{
    if (!condition) {
        say(complaint);
        _exit(1);
    }
}

static int nothing;

/* Any stop makes this call fail. */
static void *wait_for_ever(void *unused)
{
    epoll_wait(nothing, &(struct epoll_event){0}, 1, -1);
    expect(0, "a wait was interrupted");
    return unused;
}

static FRAME void *check_sums(void *unused)
{
    volatile double sum = 0;
    for (int i = 1; i <= 1000000; i++)
        sum += i;
    expect(sum == 500000500000, "a sum is wrong");
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    nothing = epoll_create1(0);
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--)
        pthread_create(&thread, NULL, wait_for_ever, NULL);
    say("ready");
    do {
        expect(pthread_create(&thread, NULL, check_sums, NULL) == 0, "no thread could be started");
        check_sums(NULL);
        pthread_join(thread, NULL);
    } while (poll(&(struct pollfd){.events = POLLIN}, 1, 0) <= 0);
    say("sound");
    return 0;
}
