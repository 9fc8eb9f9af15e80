/* The span library as a program sees it. usage: checks NAME, or without one the list of names. */
#include <errno.h>
#include <flamefold.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void expect_equal(int line, const char *what, int64_t value, int64_t wanted)
{
    if (value == wanted)
        return;
    fprintf(stderr, "line %d: %s is %ld, and not %ld\n", line, what, value, wanted);
    _exit(1);
}
#define EQUAL(value, wanted) expect_equal(__LINE__, #value, (int64_t)(value), (int64_t)(wanted))
#define TRUE(condition) EQUAL(!!(condition), 1)

static flamefold_figures get(const char *name)
{
    flamefold_figures figures;
    flamefold_get(name, &figures);
    return figures;
}

static flamefold_losses losses(void)
{
    flamefold_losses found;
    flamefold_get_losses(&found);
    return found;
}

static void touch(const char *name)
{
    FLAMEFOLD_SCOPE(name);
}

static void switches(void)
{
    flamefold_disable();
    EQUAL(flamefold_begin("a"), 0);
    flamefold_enable();
    flamefold_span open = flamefold_begin("a");
    flamefold_disable();
    flamefold_end(open);
    flamefold_add_timing("a", 1);
    EQUAL(get("a").count, 1);
    flamefold_enable();
    flamefold_reset();
    TRUE(!flamefold_get("a", NULL));
    flamefold_add_timing("a", 7);
    TRUE(get("a").count == 1 && get("a").min_ns == 7 && get("a").p99_ns == 7);
}

static void selection(void)
{
    const char *names[] = {"db.read", "db.ping", "db.ping.slow", "http", "d"};
    const char *lists[] = {"db., -db.ping,db.ping.s", "-db.", NULL};
    const int counts[] = {2, 1, 2, 2, 2};
    for (int list = 0; list < 3; list++) {
        TRUE(flamefold_select(lists[list]));
        for (int i = 0; i < 5; i++)
            touch(names[i]);
    }
    for (int i = 0; i < 5; i++)
        EQUAL(get(names[i]).count, counts[i]);
}

static void exact_totals(void)
{
    int64_t total = 0;
    for (int64_t i = 1; i <= 10000; i++) {
        flamefold_add_timing("square", i * i);
        total += i * i;
    }
    flamefold_figures square = get("square");
    TRUE(square.count == 10000 && square.total_ns == total && square.self_ns == total);
    TRUE(square.min_ns == 1 && square.max_ns == 100000000);
    TRUE(llabs(square.p50_ns - 5000 * 5000) <= 5000 * 5000 / 64);
    TRUE(llabs(square.p99_ns - 9900 * 9900) <= 9900 * 9900 / 64);
    for (int i = 0; i < 3; i++)
        flamefold_add_timing("endless", INT64_MAX - 1);
    flamefold_add_timing("negative", -5);
    TRUE(get("endless").total_ns == INT64_MAX && get("negative").count == 1);

    flamefold_figures two[2];
    EQUAL(flamefold_list("", two, 2), 3);
    TRUE(strcmp(two[0].name, "endless") == 0 && strcmp(two[1].name, "square") == 0);
    EQUAL(flamefold_list("sq", NULL, 0), 1);
    TRUE(!flamefold_get("sq", NULL));
}

static void nesting(void)
{
    flamefold_stopwatch watch = flamefold_stopwatch_start();
    {
        FLAMEFOLD_SCOPE_AS(outer, "outer");
        for (int i = 0; i < 3; i++) {
            FLAMEFOLD_SCOPE("inner");
            usleep(1000);
            flamefold_add_items(outer, 2);
            flamefold_add_bytes(outer, 10);
        }
    }
    flamefold_figures outer = get("outer"), inner = get("inner");
    TRUE(inner.min_ns >= 1000000 && outer.total_ns <= flamefold_stopwatch_ns(&watch));
    EQUAL(outer.self_ns, outer.total_ns - inner.total_ns);
    TRUE(outer.items == 6 && outer.bytes == 30 && inner.items == 0);
}

static void *end_elsewhere(void *span)
{
    flamefold_end(*(flamefold_span *)span);
    flamefold_begin("left by a thread");
    return NULL;
}

static void in_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    EQUAL(pthread_create(&thread, NULL, work, argument), 0);
    pthread_join(thread, NULL);
}

static void misuse(void)
{
    errno = EDOM;
    flamefold_span outer = flamefold_begin("outer"), inner = flamefold_begin("inner");
    EQUAL(errno, EDOM);
    in_thread(end_elsewhere, &outer);
    flamefold_end(outer);
    flamefold_span next = flamefold_begin(NULL);
    flamefold_end(inner);
    flamefold_end(outer);
    flamefold_field(outer, "key", "value");
    flamefold_field(next, NULL, NULL);
    flamefold_end(next);
    flamefold_end(12345);
    TRUE(get("outer").count == 1 && get("inner").count == 0 && get("inner").unclosed == 1);
    TRUE(get("left by a thread").unclosed == 1 && get("(no name)").count == 1);
    EQUAL(losses().stray_ends, 4);
}

static void async_spans(void)
{
    flamefold_span a = flamefold_begin_async("task", 0), b = flamefold_begin_async("task", 0);
    for (int poll = 0; poll < 6; poll++) {
        flamefold_enter(poll % 2 ? a : b);
        flamefold_enter(poll % 2 ? a : b);
        flamefold_exit(poll % 2 ? a : b);
        touch("step");
        flamefold_exit(poll % 2 ? a : b);
    }
    flamefold_add_items(a, 5);
    in_thread(end_elsewhere, &a);
    flamefold_end(b);
    flamefold_end(a);
    flamefold_figures task = get("task");
    TRUE(task.count == 2 && task.items == 5 && losses().stray_ends == 1);
    EQUAL(task.self_ns, task.total_ns - get("step").total_ns);
}

static void limits(void)
{
    char name[1000];
    memset(name, 'n', sizeof name);
    memcpy(name + 238, "\xc3\xa9", 3);
    touch(name);
    EQUAL(strlen(get(name).name), 238);

    flamefold_span spans[130];
    for (int i = 0; i < 130; i++)
        spans[i] = flamefold_begin("deep");
    for (int i = 0; i < 3; i++)
        flamefold_field(spans[0], (char[]){(char)('a' + i), 0}, name);
    flamefold_field(spans[0], "a", name);
    for (int i = 130; i-- > 0;)
        flamefold_end(spans[i]);
    TRUE(get("deep").count == 128 && losses().spans == 2 && losses().fields == 1);

    for (int i = 0; i < 32770; i++)
        flamefold_begin_async("open", 0);
    EQUAL(losses().spans, 4);
    for (int i = 0; i < 17000; i++) {
        snprintf(name, sizeof name, "name %d", i);
        touch(name);
    }
    EQUAL(flamefold_list("name ", NULL, 0), 16383 - 131);
    EQUAL(losses().spans, 4 + 17000 - (16383 - 131));
    touch("deep");
    EQUAL(get("deep").count, 129);
}

static void names_in_one_buffer(void)
{
    char name[32];
    flamefold_select("-skipped");
    for (int i = 0; i < 20000; i++) {
        snprintf(name, sizeof name, i % 100 ? "skipped %05d" : "counted %05d",
                 i % 100 ? i : i % 200);
        touch(name);
    }
    touch("late");
    TRUE(get("counted 00000").count == 100 && get("counted 00100").count == 100);
    TRUE(get("late").count == 1 && losses().spans == 0);
}

static void groups(void)
{
    flamefold_figures figures;
    flamefold_group group = flamefold_group_open();
    flamefold_span_add(group, "a", 1, 5, 0, 0);
    flamefold_add_timing("a", 7);
    flamefold_reset();
    TRUE(flamefold_group_get(group, "a", &figures) && figures.total_ns == 5);
    flamefold_group_close(group);
    EQUAL(flamefold_group_open(), group);
    TRUE(!flamefold_group_get(group, "a", &figures));
}

enum { THREADS = 6, CALLS = 3000 };
static _Atomic flamefold_span passed_on;
static atomic_int finished;

static void *work(void *unused)
{
    for (int i = 0; i < CALLS; i++) {
        FLAMEFOLD_SCOPE_AS(span, "work");
        flamefold_field_int(span, "i", i);
        flamefold_add_timing("added", 3);
        flamefold_span_add(1, "often reset", 11, 3, 0, 0);
        flamefold_span other =
            atomic_exchange(&passed_on, flamefold_begin_async("passed", FLAMEFOLD_CURRENT));
        flamefold_enter(other);
        flamefold_add_items(other, 1);
        flamefold_exit(other);
        flamefold_end(other);
    }
    finished++;
    return unused;
}

static void threads(void)
{
    pthread_t workers[THREADS];
    EQUAL(flamefold_group_open(), 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (int turn = 0; finished < THREADS; turn++) {
        EQUAL(get("added").total_ns % 3, 0);
        flamefold_figures figures;
        flamefold_group_get(1, "often reset", &figures);
        EQUAL(figures.total_ns, 3 * figures.count);
        flamefold_group_reset(1);
        flamefold_select(turn % 2 ? "-none" : "");
        flamefold_set_metadata("turn", turn % 2 ? "odd" : "even");
        if (turn == 3)
            EQUAL(flamefold_save("/dev/null"), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
    flamefold_end(passed_on);
    TRUE(get("work").count == THREADS * CALLS && get("passed").count == THREADS * CALLS);
    TRUE(get("passed").items == THREADS * CALLS - 1 &&
         get("added").total_ns == 3 * THREADS * CALLS);
    TRUE(losses().spans == 0 && losses().stray_ends == 0);
}

static void *touch_once(void *name)
{
    touch(name);
    return NULL;
}

static void slots_are_used_again(void)
{
    for (int i = 0; i < 2100; i++)
        in_thread(touch_once, "brief");
    EQUAL(get("brief").count, 2100);
}

static void forking(void)
{
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    for (int i = 0; i < 10; i++) {
        flamefold_span open = flamefold_begin("around");
        pid_t child = fork();
        touch("after");
        flamefold_end(open);
        if (child == 0) {
            TRUE(get("after").count == 1 && get("around").count == 0 && losses().stray_ends == 0);
            _exit(0);
        }
        int status;
        TRUE(waitpid(child, &status, 0) == child && status == 0);
    }
    pthread_join(worker, NULL);
    TRUE(get("after").count == 10 && get("around").count == 10 && get("work").count == CALLS);
}

static atomic_int handled;

static void handle(int signal)
{
    (void)signal;
    touch("handler"); /* NOLINT(bugprone-signal-handler): the library allows it */
    handled++;
}

static void signals(void)
{
    touch("loop");
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    int64_t loops = 1;
    for (; handled < 200; loops++)
        touch("loop");
    signal(SIGALRM, SIG_IGN);
    EQUAL(get("loop").count, loops);
    EQUAL(get("handler").count + losses().spans, handled);
}

static void closed_descriptors(void)
{
    for (int fd = 3; fd < 64; fd++)
        dup2(STDIN_FILENO, fd);
    touch("a");
    EQUAL(get("a").count, 1);
    if (fork() == 0)
        _exit(dup(3) < 0);
    int status;
    TRUE(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
#define CHECK(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } checks[] = {CHECK(switches),
                  CHECK(selection),
                  CHECK(exact_totals),
                  CHECK(nesting),
                  CHECK(misuse),
                  CHECK(async_spans),
                  CHECK(limits),
                  CHECK(groups),
                  CHECK(names_in_one_buffer),
                  CHECK(threads),
                  CHECK(slots_are_used_again),
                  CHECK(forking),
                  CHECK(signals),
                  CHECK(closed_descriptors)};
    flamefold_enable();
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) {
        if (argc < 2) {
            puts(checks[i].name);
        } else if (strcmp(argv[1], checks[i].name) == 0) {
            checks[i].run();
            return 0;
        }
    }
    return argc >= 2;
}
