#include "daemon/monitor/timeline.h"

#include "daemon/monitor/span_sums.h"
#include "daemon/recorder/stages.h"
#include "daemon/recorder/targets.h"

#define CLOCK_STEP (10 * MILLISECOND) /* less than this is noise in reading two clocks */

void timeline_init(struct timeline *timeline, struct workshop *workshop, target_id target,
                   const char *label)
{
    *timeline = (struct timeline){.workshop = workshop, .target = target};
    snprintf(timeline->subject.label, sizeof timeline->subject.label, "%s", label);
}

void timeline_deinit(struct timeline *timeline)
{
    ARRAY_EACH (draft, timeline->drafts)
        draft_free(*draft);
    free(timeline->drafts.items);
    profile_free(timeline->subject.model);
    free(timeline->subject.program);
    target_figures_deinit(&timeline->figures);
    map_deinit(&timeline->span_places);
    error_free(timeline->trouble);
}

void timeline_post(struct timeline *timeline, struct monitor_event event)
{
    struct mailbox *mailbox = timeline->workshop->mailbox;
    /* Whoever hears of it may ask for the figures at once. */
    mailbox_set_figures(mailbox, timeline->target, &timeline->figures);
    event.target = timeline->target;
    mailbox_post(mailbox, timeline->subject.label, event);
}

static struct draft *last_draft(const struct timeline *timeline)
{
    return timeline->drafts.items[timeline->drafts.count - 1];
}

static int64_t unix_time_of(int64_t time)
{
    return clock_read(CLOCK_REALTIME) + (time - clock_now());
}

void timeline_start(struct timeline *timeline, const struct source *source, pid_t pid, int64_t time)
{
    struct subject *subject = &timeline->subject;
    AUTO_FREE char *command = target_command_line(pid);
    profile_free(subject->model);
    free(subject->program);
    subject->program = target_program_path(pid);
    subject->model = profile_create();
    stages_describe_profile(subject->model, source, time);
    subject->model->info.command = profile_add_string(subject->model, command);
    subject->model->info.execution_count = 1;
    ARRAY_PUSH(timeline->drafts, draft_create(timeline->workshop, time, unix_time_of(time)));
    timeline->is_running = true;
}

void timeline_stop(struct timeline *timeline)
{
    if (!timeline->is_running)
        return;
    int64_t now = clock_now();
    timeline_advance(timeline, now);
    last_draft(timeline)->end = now;
    timeline->is_running = false;
    ARRAY_EACH (draft, timeline->drafts)
        (*draft)->is_sealed = true;
}

static void add_next_draft(struct timeline *timeline, int64_t now)
{
    enum { MOST_CAUGHT_UP = 100 };
    const struct draft *last = last_draft(timeline);
    int64_t following = last->start_unix_time + (last->end - last->start);
    int64_t actual = unix_time_of(last->end);
    struct draft *next = draft_create(timeline->workshop, last->end,
                                      llabs(actual - following) > CLOCK_STEP ? actual : following);
    /* After we were held up for long, one window covers the gap. */
    int64_t length = timeline->workshop->window, missed = (now - next->start) / length;
    if (missed > MOST_CAUGHT_UP)
        next->end += missed * length;
    ARRAY_PUSH(timeline->drafts, next);
}

void timeline_advance(struct timeline *timeline, int64_t now)
{
    while (timeline->is_running && now >= last_draft(timeline)->end)
        add_next_draft(timeline, now);
}

void timeline_cut(struct timeline *timeline, int64_t now)
{
    timeline_advance(timeline, now);
    if (timeline->is_running)
        last_draft(timeline)->end = now;
    timeline_advance(timeline, now);
}

struct draft *timeline_first_unsealed(const struct timeline *timeline)
{
    ARRAY_EACH (draft, timeline->drafts)
        if (!(*draft)->is_sealed)
            return *draft;
    return NULL;
}

struct draft *timeline_draft_at(const struct timeline *timeline, int64_t time)
{
    ARRAY_EACH (draft, timeline->drafts)
        if (!(*draft)->is_sealed && time < (*draft)->end)
            return *draft;
    return last_draft(timeline);
}

static void add_to_draft(struct timeline *timeline, struct draft *draft, pid_t pid,
                         struct entry entry)
{
    struct charge *charge = &entry.charge;
    struct target_figures *figures = &timeline->figures;
    draft_open(draft, &timeline->subject, pid);
    if (charge->state == STATE_RUNNING)
        figures->cpu_time += charge->weight;
    else if (entry.extent != EXTENT_UNKNOWN)
        charge->count = profile_count(draft->profile, charge->weight);
    figures->samples += charge->count;
    if (entry.extent == EXTENT_LOST)
        figures->lost_samples += charge->count;
    else
        *(entry.extent == EXTENT_CUT ? &figures->cut_stacks : &figures->whole_stacks) +=
            entry.extent == EXTENT_UNKNOWN ? 0 : charge->count;
    timeline->figures_changed = true;
    draft_add(draft, entry);
}

void timeline_add(struct timeline *timeline, pid_t pid, struct entry entry)
{
    struct charge *charge = &entry.charge;
    if (charge->time + charge->weight >= last_draft(timeline)->end)
        timeline_advance(timeline, clock_now());
    struct draft *draft = timeline_draft_at(timeline, charge->time);
    /* A wait is shared among the windows that it lasts through. */
    while (charge->state != STATE_RUNNING && draft != last_draft(timeline) &&
           charge->time + charge->weight > draft->end) {
        struct entry part = entry;
        part.charge.weight = draft->end - charge->time;
        add_to_draft(timeline, draft, pid, part);
        charge->weight -= part.charge.weight;
        charge->time = draft->end;
        draft = timeline_draft_at(timeline, charge->time);
    }
    add_to_draft(timeline, draft, pid, entry);
}

static bool has_gains(const struct span_table *spans)
{
    ARRAY_EACH (totals, spans->totals)
        if (totals->figures.count > 0 || totals->figures.unclosed > 0)
            return true;
    return false;
}

void timeline_take_spans(struct timeline *timeline, struct draft *draft, pid_t pid,
                         struct profile *sheet)
{
    struct span_table *spans = &sheet->spans;
    /* A span that is merely still open is no reason for a window. */
    if (!has_gains(spans) && (!draft->profile || spans->events.count + sheet->notes.count == 0))
        return;
    draft_open(draft, &timeline->subject, pid);
    draft_add_spans(draft, sheet);
    span_sums_add(&timeline->figures, &timeline->span_places, sheet);
    timeline->figures_changed = true;
    ARRAY_EACH (totals, spans->totals)
        span_figures_deinit(&totals->figures);
    spans->events.count = spans->fields.count = sheet->notes.count = 0;
    spans->dropped_events = spans->unjoined_events = 0;
}

/* Takes the error. */
static void note_trouble(struct timeline *timeline, struct error *error)
{
    struct mailbox *mailbox = timeline->workshop->mailbox;
    if (!atomic_exchange(&mailbox->disk_full, true))
        mailbox_post(mailbox, NULL,
                     (struct monitor_event){.type = MONITOR_DISK_FULL, .error = error_copy(error)});
    error_free(timeline->trouble);
    timeline->trouble = error;
    timeline->trouble_time = clock_now();
}

static void save(struct timeline *timeline, struct draft *draft, int64_t now)
{
    struct error *error = draft_save(draft, now);
    if (error)
        note_trouble(timeline, error);
}

static void show_open_window(struct timeline *timeline)
{
    struct target_figures *figures = &timeline->figures;
    const struct draft *open = timeline->is_running ? last_draft(timeline) : NULL;
    const char *id = open && open->profile ? open->files.id : NULL;
    int64_t start = open ? open->start_unix_time : 0;
    timeline->figures_changed |=
        start != figures->open_window_start || !id != !figures->open_window;
    if (!timeline->figures_changed)
        return;
    free(figures->open_window);
    figures->open_window = id ? must_strdup(id) : NULL;
    figures->open_window_start = start;
    figures->open_window_cpu_time = open ? open->cpu_time : 0;
}

static void publish_figures(struct timeline *timeline)
{
    show_open_window(timeline);
    if (timeline->figures_changed)
        mailbox_set_figures(timeline->workshop->mailbox, timeline->target, &timeline->figures);
    timeline->figures_changed = false;
}

static void finish(struct timeline *timeline, struct draft *draft)
{
    struct mailbox *mailbox = timeline->workshop->mailbox;
    struct monitor_event event = {.type = MONITOR_WINDOW_WRITTEN};
    event.error = draft_finish(draft, &event.window);
    if (event.error) {
        event.type = MONITOR_WINDOW_LOST;
        timeline->figures.windows_lost++;
        note_trouble(timeline, error_copy(event.error));
    } else {
        timeline->figures.windows_written++;
        /* A journal's piece may fit where a window does not, so only this ends the trouble. */
        if (atomic_exchange(&mailbox->disk_full, false))
            mailbox_post(mailbox, NULL, (struct monitor_event){.type = MONITOR_DISK_RECOVERED});
    }
    show_open_window(timeline);
    timeline_post(timeline, event);
}

void timeline_store(struct timeline *timeline, int64_t now)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < timeline->drafts.count; i++) {
        struct draft *draft = timeline->drafts.items[i];
        draft_take_names(draft);
        if (kept == 0 && draft->is_sealed && draft->unnamed.count == 0) {
            if (draft->profile)
                finish(timeline, draft);
            draft_free(draft);
            continue;
        }
        if (draft->has_news && now >= draft->next_piece)
            save(timeline, draft, now);
        timeline->drafts.items[kept++] = draft;
    }
    timeline->drafts.count = kept;
    publish_figures(timeline);
}

bool timeline_flush(struct timeline *timeline, int64_t time)
{
    ARRAY_EACH (draft, timeline->drafts) {
        draft_take_names(*draft);
        if (draft_awaits_names(*draft, time))
            return false;
    }
    ARRAY_EACH (draft, timeline->drafts)
        if ((*draft)->has_news)
            save(timeline, *draft, clock_now());
    publish_figures(timeline);
    return true;
}

int64_t timeline_next_end(const struct timeline *timeline)
{
    ARRAY_EACH (draft, timeline->drafts)
        if ((*draft)->profile)
            return (*draft)->end;
    return INT64_MAX;
}
