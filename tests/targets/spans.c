/* Spans for a recorder to find. usage: spans MODE [NUMBER] */
#include <flamefold.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sdk/abi/spans.h"

static __attribute__((noinline)) void shared_work(long steps)
{
    for (volatile long i = 0; i < steps; i++)
        continue;
}

/* In uneven lengths, so that they do not keep step with the samples. */
static void split(long steps)
{
    unsigned seed = 1;
    while (clock() < 2 * CLOCKS_PER_SEC) {
        long length = steps / 2 + rand_r(&seed) % (labs(steps) | 1);
        flamefold_span span = flamefold_begin("three");
        shared_work(3 * length);
        flamefold_end(span);
        span = flamefold_begin("one");
        shared_work(length);
        flamefold_end(span);
    }
}

static void repeat(const char *name, long count)
{
    for (long i = 0; i < count; i++) {
        FLAMEFOLD_SCOPE_AS(span, name);
        flamefold_add_items(span, 2);
        flamefold_field_int(span, "i", i);
    }
}

static void nest(long count)
{
    FLAMEFOLD_SCOPE("outer");
    repeat("inner", count);
}

static void *in_thread(void *count)
{
    pthread_setname_np(pthread_self(), "helper");
    repeat("thread", (long)count);
    return NULL;
}

static void family(char *program, long count)
{
    FLAMEFOLD_SCOPE("parent");
    flamefold_set_metadata("size", "large");
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, (void *)count);
    for (int i = 0; i < 20; i++) {
        if (fork() == 0) {
            repeat("child", count);
            if (i % 2)
                execl(program, program, "repeat", "1", NULL);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
    pthread_join(thread, NULL);
    flamefold_reset();
}

/* Counts in a file the calls that have finished, until it is killed. */
static void count_for_ever(void)
{
    FILE *file = fopen("finished", "w+");
    if (!file || ftruncate(fileno(file), sizeof(long)) != 0)
        exit(1);
    volatile long *finished = mmap(NULL, sizeof(long), PROT_WRITE, MAP_SHARED, fileno(file), 0);
    FLAMEFOLD_SCOPE("endless");
    printf("%d\n", getpid());
    fflush(stdout);
    for (;; ++*finished)
        repeat("step", 1);
}

/* For each line, makes that many calls, and says whether spans are on. */
static void on_request(void)
{
    char line[32] = "ready\n";
    fputs(line, stdout);
    while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        repeat("asked", atol(line));
        puts(flamefold_is_enabled() ? "on" : "off");
    }
}

static struct span_memory *find_memory(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long start, end;
    for (char line[512]; maps && fgets(line, sizeof line, maps);)
        if (strstr(line, SPAN_MEMORY_NAME) && sscanf(line, "%lx-%lx", &start, &end) == 2 &&
            end - start >= sizeof(struct span_memory))
            return (void *)start;
    exit(1);
}

/* As a program with a wild pointer would. */
static void scribble(unsigned seed)
{
    repeat("before", 100);
    struct span_memory *memory = find_memory();
    uint8_t *places[] = {(void *)&memory->header.thread_count,
                         (void *)memory->operations,
                         (void *)&memory->totals,
                         (void *)memory->totals.rows,
                         (void *)memory->threads,
                         (void *)memory->async,
                         memory->large_rings[0]};
    for (int i = 0; i < 3000; i++) {
        places[rand_r(&seed) % 7][rand_r(&seed) % 1024] = (uint8_t)(rand_r(&seed) >> (i % 32));
        if (i % 1000 == 0)
            usleep(60000);
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    long number = argc > 2 ? atol(argv[2]) : 0;
    if (strcmp(argv[1], "split") == 0)
        split(number);
    else if (strcmp(argv[1], "repeat") == 0)
        repeat("repeated", number);
    else if (strcmp(argv[1], "nest") == 0)
        nest(number);
    else if (strcmp(argv[1], "family") == 0)
        family(argv[0], number);
    else if (strcmp(argv[1], "endless") == 0)
        count_for_ever();
    else if (strcmp(argv[1], "scribble") == 0)
        scribble((unsigned)number);
    else
        on_request();
    return 0;
}
