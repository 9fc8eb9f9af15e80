#include "daemon/monitor/target.h"

#include "collector/source/proc.h"

struct target *target_create(struct workshop *workshop, const struct order *order)
{
    struct target *target = must_calloc(1, sizeof *target);
    series_init(&target->series, workshop, order->target, order->label);
    target->request = (struct source_request){.clock = order->settings.clock,
                                              .frequency = order->settings.frequency,
                                              .children = order->settings.children};
    return target;
}

void target_free(struct target *target)
{
    series_deinit(&target->series);
    free(target->tracks.items);
    free(target);
}

static void count_processes(struct target *target)
{
    struct target_figures *figures = &target->series.figures;
    uint32_t processes = 0;
    figures->pids.count = 0;
    ARRAY_EACH (track, target->tracks) {
        processes += track_process_count(*track);
        if (!(*track)->ended_at)
            ARRAY_PUSH(figures->pids, (*track)->pid);
    }
    processes = MAX(processes, figures->pids.count);
    target->series.figures_changed |= processes != figures->processes;
    figures->processes = processes;
}

static void tell_of_process(struct target *target, enum monitor_event_type type, pid_t pid,
                            struct error *error)
{
    count_processes(target);
    series_post(&target->series, (struct monitor_event){.type = type, .pid = pid, .error = error});
}

/* The process, its parent, and so on. */
struct lineage {
    ARRAY(struct forebear {
        pid_t pid;
        uint64_t start_ticks;
    })
    members;
};

static struct lineage trace_lineage(pid_t pid)
{
    enum { MOST_GENERATIONS = 1000 };
    struct lineage lineage = {0};
    for (struct proc_stat status;
         pid > 0 && lineage.members.count < MOST_GENERATIONS && proc_read_stat(pid, 0, &status);
         pid = status.parent)
        ARRAY_PUSH(lineage.members, (struct forebear){pid, status.start_ticks});
    return lineage;
}

static bool lineage_has(const struct lineage *lineage, const struct track *track)
{
    ARRAY_EACH (member, lineage->members)
        if (member->pid == track->pid && member->start_ticks == track->start_ticks)
            return true;
    return false;
}

static bool has_process(struct target *target, pid_t pid, uint64_t start_ticks)
{
    ARRAY_EACH (track, target->tracks)
        if ((*track)->pid == pid && (*track)->start_ticks == start_ticks)
            return true;
    if (!target->request.children || target->tracks.count == 0)
        return false;
    struct lineage lineage = trace_lineage(pid);
    bool found = false;
    ARRAY_EACH (track, target->tracks)
        found |= lineage_has(&lineage, *track);
    /* An orphan, and what it starts, is known only by the records of their forks. */
    if (!found && target->series.workshop->hub)
        perf_hub_read(target->series.workshop->hub);
    for (uint32_t i = 0; i < target->tracks.count && !found; i++) {
        struct track *track = target->tracks.items[i];
        track_collect(track);
        found =
            track->collector && track->pid != pid && collector_has_process(track->collector, pid);
    }
    free(lineage.members.items);
    return found;
}

/* Descendants that were added before it are the new track's from its start on. */
static void hand_over_descendants(struct target *target, const struct track *heir)
{
    ARRAY_EACH (track, target->tracks) {
        if (!(*track)->collector || (*track)->ended_at || (*track)->start_ticks < heir->start_ticks)
            continue;
        struct lineage lineage = trace_lineage((*track)->pid);
        if (lineage_has(&lineage, heir))
            track_stop(*track, heir->ledger.start);
        free(lineage.members.items);
    }
}

void target_add_process(struct target *target, pid_t pid, uint64_t start_ticks)
{
    struct series *series = &target->series;
    struct target_figures *figures = &series->figures;
    if (has_process(target, pid, start_ticks))
        return;
    struct track *track;
    struct error *error = track_start(series, &target->request, pid, start_ticks, &track);
    if (!error && !track)
        return;
    free(figures->failure);
    figures->failure = error ? must_strdup(error->message) : NULL;
    if (error) {
        tell_of_process(target, MONITOR_FAILED, pid, error);
        return;
    }
    if (!series->is_running)
        series_start(series, track->source, pid, track->ledger.start);
    if (target->request.children)
        hand_over_descendants(target, track);
    track_start_spans(track);
    ARRAY_PUSH(target->tracks, track);
    figures->backend = track->source->type->name;
    tell_of_process(target, MONITOR_PROCESS_ADDED, pid, NULL);
}

void target_stop(struct target *target)
{
    int64_t now = clock_now();
    ARRAY_EACH (track, target->tracks) {
        track_stop(*track, now);
        track_free(*track);
    }
    target->tracks.count = 0;
    series_stop(&target->series);
    count_processes(target);
}

/* Its children may live on, and a track lasts as long as they do. */
static bool is_over(struct target *target, struct track *track)
{
    /* With a descriptor for it, the engine is woken by the end. */
    if (process_watch_fd(&track->watch) < 0)
        track_look_for_end(track);
    if (!track->ended_at)
        return false;
    if (!track->end_was_told)
        tell_of_process(target, MONITOR_PROCESS_ENDED, track->pid, NULL);
    track->end_was_told = true;
    if (track->collector)
        collector_forget_the_dead(track->collector);
    return track_process_count(track) == 0;
}

static void drop_ended_tracks(struct target *target)
{
    for (uint32_t i = target->tracks.count; i-- > 0;) {
        struct track **slot = &target->tracks.items[i], *track = *slot;
        if (!is_over(target, track))
            continue;
        memmove(slot, slot + 1, (--target->tracks.count - i) * sizeof(struct track *));
        track_stop(track, clock_now());
        track_free(track);
    }
    if (target->tracks.count == 0)
        series_stop(&target->series);
}

/* Whether every sample up to this time has been added. */
static bool has_settled(const struct target *target, int64_t time)
{
    ARRAY_EACH (track, target->tracks)
        if ((*track)->collector && (*track)->horizon < time + SETTLING_DELAY)
            return false;
    return true;
}

void target_work(struct target *target, int64_t now)
{
    struct series *series = &target->series;
    series_advance(series, now);
    ARRAY_EACH (track, target->tracks) {
        track_collect(*track);
        track_deliver_spans(*track);
    }
    drop_ended_tracks(target);
    for (struct draft *draft; (draft = series_first_unsealed(series)) && draft->end <= now &&
                              has_settled(target, draft->end);) {
        ARRAY_EACH (track, target->tracks)
            track_settle(*track, draft);
        draft->is_sealed = true;
    }
    count_processes(target);
    series_store(series, now);
}

int64_t target_serve_spans(struct target *target, int64_t now)
{
    int64_t next = INT64_MAX;
    ARRAY_EACH (track, target->tracks) {
        if (track_next_turn(*track) <= now)
            track_collect(*track);
        next = MIN(next, track_next_turn(*track));
    }
    return next;
}

int64_t target_due_time(const struct target *target)
{
    const struct series *series = &target->series;
    int64_t due = series_next_end(series);
    /* A wait is charged only as its window ends. */
    if (target->request.clock == SAMPLE_WALL_TIME && series->is_running)
        due = series->drafts.items[0]->end;
    if (due != INT64_MAX && series->is_running)
        due += SETTLING_DELAY;
    ARRAY_EACH (track, target->tracks)
        if ((*track)->ended_at)
            due = MIN(due, (*track)->ended_at);
    return due;
}

bool target_flush(struct target *target, int64_t time)
{
    if (!has_settled(target, time))
        return false;
    ARRAY_EACH (track, target->tracks)
        if ((*track)->collector)
            collector_charge_waits((*track)->collector);
    return series_flush(&target->series, time);
}

void target_leave_catalog(struct target *target, bool names_were_given_up)
{
    ARRAY_EACH (each, target->series.drafts) {
        struct draft *draft = *each;
        if (!draft->profile)
            continue;
        draft->profile->info.partial |= names_were_given_up && draft->unnamed.count > 0;
        draft_take_names(draft);
        catalog_copy_notes(&target->series.workshop->catalog, draft->profile);
    }
}

void target_join_catalog(struct target *target, struct profile_copier *from_old)
{
    ARRAY_EACH (draft, target->series.drafts)
        draft_follow_catalog(*draft);
    ARRAY_EACH (track, target->tracks) {
        catalog_bind(&target->series.workshop->catalog, &(*track)->ledger);
        if ((*track)->collector)
            collector_move((*track)->collector, from_old);
    }
}
