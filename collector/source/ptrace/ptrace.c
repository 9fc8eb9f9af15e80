/* The ptrace source: at each tick, stops the threads that are running and copies their stacks. */
#include "collector/source/cpu_account.h"
#include "collector/source/ptrace/access.h"
#include "collector/source/ptrace/system_calls.h"
#include "collector/source/sleeper.h"
#include "collector/source/stack_reader.h"
#include "core/base/clock.h"
#include "core/base/units.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>

/* A thread runs at least this many times as long as we work on its stop, however deep its stack. */
enum { RUN_PER_STOP = 8 };
#define LONGEST_LATENESS (100 * MILLISECOND)  /* past it, one stack cannot stand for the gap */
#define LONGEST_BLIND_WAIT (10 * MILLISECOND) /* without a look at stop_fd */
#define LONGEST_KERNEL_TICK (10 * MILLISECOND)
#define LONGEST_HELD_SLEEP (100 * MILLISECOND)
#define LONGEST_LAST_WAIT (300 * MILLISECOND)
#define NOTABLE_HOLD (500 * MILLISECOND) /* longer than any wait of ours */

struct traced_thread {
    struct watched_thread watched;
    bool awaited;
    int64_t spared_until;
    int64_t restart_respite; /* how long a restarted call is left alone */

    /* On the wall clock. */
    int64_t counted_until;
    struct task_times counted_times;
    struct event *asleep; /* a sample that gathers weight for as long as the thread stays put */
};

struct ptracer {
    struct source source;
    struct task_watch watch;
    struct cpu_account account;
    struct stops stops;
    struct buffer stack;
    bool wall;
    int64_t last_tick, next_tick;
    int64_t longest_weight; /* of one sample */
    int64_t refusals, cut_calls;
    int64_t last_awake, longest_hold;
};

static struct error *ptrace_open(struct source *source)
{
    if (source->request.event)
        return error_remedy(error_new("the ptrace back end samples time, and cannot count %s",
                                      source->request.event),
                            "use --backend perf, or leave out --event");
    bool wall = ((struct ptracer *)source)->wall = source->request.clock == SAMPLE_WALL_TIME;
    source->event_name = wall ? "wall-clock" : "cpu-clock";
    source->value_type = wall ? "wall" : "cpu";
    source->value_unit = "nanoseconds";
    source->period = SECOND / source->request.frequency;
    return ptrace_check_allowed();
}

static void push_wall_sample(struct ptracer *tracer, struct traced_thread *thread,
                             const struct event *model, enum thread_state state, int64_t weight)
{
    if (weight <= 0)
        return;
    size_t size = sizeof *model + model->data_size;
    struct event *sample = memcpy(must_alloc(size), model, size);
    sample->sample.state = state;
    sample->sample.weight = weight;
    tracer->source.measured_weight += weight;
    task_watch_push_sample(&tracer->watch, &thread->watched, sample);
}

static void push_sleep(struct ptracer *tracer, struct traced_thread *thread)
{
    struct event *sample = thread->asleep;
    if (!sample)
        return;
    push_wall_sample(tracer, thread, sample, STATE_BLOCKED, sample->sample.weight);
    sample->sample.weight = 0;
}

static void end_sleep(struct ptracer *tracer, struct traced_thread *thread)
{
    push_sleep(tracer, thread);
    free(thread->asleep);
    thread->asleep = NULL;
}

static void before_thread_ends(struct task_watch *watch, struct watched_thread *thread)
{
    struct ptracer *tracer = (struct ptracer *)watch->source;
    if (tracer->wall)
        end_sleep(tracer, (struct traced_thread *)thread);
    else
        cpu_account_close_thread(&tracer->account, thread);
}

static struct error *ptrace_start(struct source *source, const struct source_target *target)
{
    struct ptracer *tracer = (struct ptracer *)source;
    ARRAY_EACH (pid, target->processes)
        TRY(ptrace_check_target(*pid));
    prctl(PR_SET_TIMERSLACK, 1);
    stops_init(&tracer->stops, target->launched ? target->processes.items[0] : 0);
    tracer->watch = (struct task_watch){.source = source,
                                        .thread_size = sizeof(struct traced_thread),
                                        .before_thread_ends = before_thread_ends};
    task_watch_start(&tracer->watch, target);
    cpu_account_start(&tracer->account, &tracer->watch);
    tracer->last_tick = tracer->last_awake = clock_now();
    tracer->next_tick = tracer->last_tick + source->period;
    tracer->longest_weight = LONGEST_LATENESS + 4 * source->period;
    return NULL;
}

/* The elapsed time that the thread's next sample stands for. */
static int64_t take_elapsed(struct traced_thread *thread, int64_t now)
{
    int64_t since = MAX(thread->counted_until, thread->watched.found_at);
    thread->counted_until = MAX(now, since);
    return thread->counted_until - since;
}

/* A thread that could run was in the same place whether or not it had a CPU, so the one stack
 * serves for both states, in the proportion that the scheduler counted. */
static void add_awake_sample(struct ptracer *tracer, struct traced_thread *thread,
                             struct event *sample)
{
    const struct task_times *times = &thread->watched.times;
    int64_t elapsed = take_elapsed(thread, sample->time);
    double running = (double)MAX(times->running - thread->counted_times.running, 1);
    double runnable = (double)MAX(times->runnable - thread->counted_times.runnable, 0);
    int64_t waited = (int64_t)((double)elapsed * runnable / (running + runnable));
    thread->counted_times = *times;
    push_wall_sample(tracer, thread, sample, STATE_RUNNING, elapsed - waited);
    push_wall_sample(tracer, thread, sample, STATE_RUNNABLE, waited);
    free(sample);
}

/* Weighed by the CPU time since the thread's last, which keeps shares true when we are late. */
static void add_cpu_sample(struct ptracer *tracer, struct watched_thread *thread,
                           struct event *sample)
{
    int64_t owed = cpu_account_owed(thread);
    if (owed > tracer->longest_weight)
        cpu_account_add_unsampled(&tracer->account, thread, owed - tracer->source.period);
    sample->sample.weight = cpu_account_owed(thread);
    if (sample->sample.weight > 0)
        cpu_account_add_sample(&tracer->account, thread, sample);
    else
        free(sample);
}

/* All that must be read while the thread stands still. */
static bool read_stopped(struct ptracer *tracer, struct watched_thread *thread,
                         const struct stop *stop, struct sample_event *sample)
{
    if (!stop->has_registers || !watched_thread_read_times(thread) ||
        !task_watch_read_status(&tracer->watch, thread))
        return false;
    arch_registers_from_ptrace(&stop->registers, &sample->registers);
    sample->foreign_code = arch_is_32_bit(&stop->registers);
    task_watch_update_mappings(&tracer->watch, thread, sample->registers.value[REGISTER_PC]);
    /* Without its stack the sample still has its innermost frame. */
    if (!stack_read(stop->tid, sample->registers.value[REGISTER_SP], &tracer->stack))
        tracer->stack.size = 0;
    return true;
}

/* Sets how long the thread is left in peace after a stop that took us `cost`. */
static void spare(struct traced_thread *thread, enum call_fate fate, int64_t cost, int64_t period)
{
    /* A call that takes longer than a tick would otherwise be restarted for ever. */
    if (fate == CALL_RESTARTED)
        thread->restart_respite = MAX(2 * thread->restart_respite, 4 * period);
    else
        thread->restart_respite /= 2;
    int64_t respite = RUN_PER_STOP * cost > period ? RUN_PER_STOP * cost : 0;
    respite = MAX(respite, fate == CALL_RESTARTED ? thread->restart_respite : 0);
    thread->spared_until = respite ? clock_now() + respite : 0;
}

/* If we are paused while a thread is stopped for us, or about to be, so is the thread. */
static void notice_pause(struct ptracer *tracer, bool held_a_thread)
{
    int64_t now = clock_now();
    if (held_a_thread)
        tracer->longest_hold = MAX(tracer->longest_hold, now - tracer->last_awake);
    tracer->last_awake = now;
}

static void take_sample(struct ptracer *tracer, const struct stop *stop)
{
    int64_t time = clock_now(), began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    enum call_fate fate = system_call_mend(stop);
    struct traced_thread *thread = map_pointer(&tracer->watch.threads_by_id, (uint64_t)stop->tid);
    struct sample_event taken = {.state = STATE_RUNNING};
    bool was_read = thread && read_stopped(tracer, &thread->watched, stop, &taken);
    int64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    stops_release(&tracer->stops, stop);
    notice_pause(tracer, true);
    tracer->cut_calls += fate == CALL_CUT_SHORT;
    if (thread)
        thread->awaited = false;
    if (!was_read)
        return;
    spare(thread, fate, cost, tracer->source.period);
    struct event *sample =
        event_create(EVENT_SAMPLE, thread->watched.files.pid, stop->tid, time, tracer->stack.size);
    sample->sample = taken;
    if (tracer->stack.size > 0)
        memcpy(sample->data, tracer->stack.data, tracer->stack.size);
    if (tracer->wall)
        add_awake_sample(tracer, thread, sample);
    else
        add_cpu_sample(tracer, &thread->watched, sample);
}

static void take_samples_until(struct ptracer *tracer, int64_t deadline)
{
    for (struct stop stop; stops_next(&tracer->stops, deadline, &stop);)
        take_sample(tracer, &stop);
}

static struct event *create_unsampled(const struct watched_thread *thread, int64_t time)
{
    return event_create(EVENT_SAMPLE, thread->files.pid, thread->files.tid, time, 0);
}

static void request_stop(struct ptracer *tracer, struct traced_thread *thread)
{
    notice_pause(tracer, tracer->stops.awaited.count > 0);
    thread->awaited =
        stops_request(&tracer->stops, thread->watched.files.pid, thread->watched.files.tid);
    if (thread->awaited || errno == EAGAIN)
        return;
    tracer->refusals += errno == EPERM;
    if (tracer->wall)
        add_awake_sample(tracer, thread, create_unsampled(&thread->watched, clock_now()));
}

static void start_sleep(struct ptracer *tracer, struct traced_thread *thread)
{
    struct watched_thread *watched = &thread->watched;
    thread->asleep = sleeper_sample(watched->files.pid, watched->files.tid, &tracer->stack);
    if (thread->asleep)
        task_watch_update_mappings(&tracer->watch, watched,
                                   thread->asleep->sample.registers.value[REGISTER_PC]);
    else if (errno != EAGAIN)
        thread->asleep = create_unsampled(watched, 0);
}

static void count_sleep(struct ptracer *tracer, struct traced_thread *thread, int64_t now)
{
    thread->asleep->time = now;
    thread->asleep->sample.began = 0;
    thread->asleep->sample.weight += take_elapsed(thread, now);
    thread->counted_times = thread->watched.times;
    if (thread->asleep->sample.weight >= LONGEST_HELD_SLEEP)
        push_sleep(tracer, thread);
}

static void visit(struct ptracer *tracer, struct traced_thread *thread, int64_t now)
{
    struct watched_thread *watched = &thread->watched;
    struct task_times before = watched->times;
    if (now < thread->spared_until || watched->process->ended ||
        (thread->awaited && stops_awaits(&tracer->stops, watched->files.tid)) ||
        !watched_thread_read_times(watched))
        return;
    /* One that has not had a CPU since the last look is where it was, and is owed nothing new. */
    if (memcmp(&before, &watched->times, sizeof before) == 0 && (thread->asleep || !tracer->wall)) {
        if (thread->asleep)
            count_sleep(tracer, thread, now);
        return;
    }
    end_sleep(tracer, thread);
    if (!task_watch_read_status(&tracer->watch, watched))
        return;
    char state = watched->status.state;
    if (watched->process->awaits_exec || state == 'Z' || state == 'X') {
        take_elapsed(thread, now);
    } else if (state == 'R') {
        /* At a low frequency, a thread that has only just begun to run is not yet due. */
        if (tracer->wall ||
            cpu_account_owed(watched) + LONGEST_KERNEL_TICK > tracer->source.period / 2)
            request_stop(tracer, thread);
    } else if (tracer->wall) {
        start_sleep(tracer, thread);
        if (thread->asleep)
            count_sleep(tracer, thread, now);
    }
}

/* We were paused, or starved of CPU. What a thread did meanwhile is known only if it slept on. */
static void lose_elapsed(struct ptracer *tracer, int64_t now)
{
    int64_t weight = 0;
    ARRAY_EACH (watched, tracer->watch.threads) {
        struct traced_thread *thread = (struct traced_thread *)*watched;
        struct task_times times;
        if (!task_read_times(&(*watched)->files, &times) || (*watched)->status.state == 'Z')
            continue;
        if (!thread->asleep || times.running != (*watched)->times.running)
            weight += take_elapsed(thread, now);
    }
    struct event *event = event_create(EVENT_LOST, 0, 0, now, 0);
    event->lost = (struct lost_event){.samples = weight / tracer->source.period, .weight = weight};
    tracer->source.measured_weight += weight;
    event_queue_push(tracer->source.queue, event);
}

static void ptrace_read(struct source *source)
{
    struct ptracer *tracer = (struct ptracer *)source;
    int64_t now = clock_now();
    if (now < tracer->next_tick)
        return;
    int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    stops_forget_ended(&tracer->stops);
    task_watch_discover(&tracer->watch);
    if (now - tracer->last_tick > tracer->longest_weight) {
        if (tracer->wall)
            lose_elapsed(tracer, now);
        else
            cpu_account_lose_owed(&tracer->account);
    }
    ARRAY_EACH (thread, tracer->watch.threads) {
        uint32_t awaited = tracer->stops.awaited.count;
        visit(tracer, (struct traced_thread *)*thread, now);
        /* So that the first of many is not kept waiting for the last. */
        if (awaited > 0 && tracer->stops.awaited.count > awaited)
            take_samples_until(tracer, 0);
    }
    /* With very many threads the ticks come more slowly, and we take a third of a core at most. */
    int64_t rest = 2 * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
    tracer->last_tick = clock_now();
    tracer->next_tick = MAX(tracer->next_tick + source->period, tracer->last_tick + rest);
    tracer->longest_weight = LONGEST_LATENESS + 4 * MAX(source->period, rest);
}

static void tidy(struct ptracer *tracer)
{
    if (tracer->wall)
        task_watch_sweep(&tracer->watch);
    else
        cpu_account_audit(&tracer->account);
}

static void ptrace_wait(struct source *source, int stop_fd, int64_t deadline)
{
    struct ptracer *tracer = (struct ptracer *)source;
    deadline = MIN(deadline, tracer->next_tick);
    if (tracer->stops.awaited.count > 0) {
        notice_pause(tracer, true);
        deadline = MIN(deadline, clock_now() + LONGEST_BLIND_WAIT);
        take_samples_until(tracer, deadline);
    }
    /* After a pause, the next tick must first count the losses. */
    if (clock_now() - tracer->last_tick < tracer->longest_weight)
        tidy(tracer);
    struct timespec timeout = clock_timespec(deadline - clock_now());
    ppoll(&(struct pollfd){.fd = stop_fd, .events = POLLIN}, 1, &timeout, NULL);
}

static void explain_gaps(struct ptracer *tracer)
{
    if (!tracer->wall)
        cpu_account_explain(
            &tracer->account,
            tracer->refusals > 10
                ? "ptrace was refused for a program that has privileges, or that "
                  "is traced already"
                : "threads were in long system calls, or ran too briefly to be met");
    if (tracer->longest_hold > NOTABLE_HOLD)
        source_add_note(&tracer->source,
                        "flamefold was paused during a sample, which held a thread still for up to "
                        "%s. Pause it with Ctrl-Z, not SIGSTOP, or use another back end.",
                        format_duration(tracer->longest_hold).text);
    if (tracer->cut_calls > 0)
        source_add_note(
            &tracer->source,
            "%s of its writes or receives moved only part of their data, which a stop "
            "for a sample can cause, as a signal can. If the program does not allow for "
            "that, use --backend timer.",
            format_count(tracer->cut_calls).text);
}

static void ptrace_stop(struct source *source)
{
    struct ptracer *tracer = (struct ptracer *)source;
    /* One that is stuck in the kernel for longer is released when this thread ends. */
    for (int64_t end = clock_now() + LONGEST_LAST_WAIT;
         tracer->stops.awaited.count > 0 && clock_now() < end;) {
        take_samples_until(tracer, clock_now() + MILLISECOND);
        stops_forget_ended(&tracer->stops);
    }
    if (tracer->wall) {
        ARRAY_EACH (thread, tracer->watch.threads) {
            end_sleep(tracer, (struct traced_thread *)*thread);
            task_watch_read_status(&tracer->watch, *thread);
        }
        task_watch_sweep(&tracer->watch);
    } else {
        cpu_account_finish(&tracer->account);
    }
    explain_gaps(tracer);
}

static void ptrace_close(struct source *source)
{
    struct ptracer *tracer = (struct ptracer *)source;
    stops_deinit(&tracer->stops);
    task_watch_deinit(&tracer->watch);
    buffer_deinit(&tracer->stack);
}

const struct source_type ptrace_source = {
    .name = "ptrace",
    .size = sizeof(struct ptracer),
    .open = ptrace_open,
    .start = ptrace_start,
    .wait = ptrace_wait,
    .read = ptrace_read,
    .stop = ptrace_stop,
    .close = ptrace_close,
};
