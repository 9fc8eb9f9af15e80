/* One target's windows. They abut, and each sample goes into the one that its time falls in. */
#pragma once

#include "daemon/monitor/draft.h"

struct timeline {
    struct workshop *workshop;
    target_id target;
    struct subject subject;
    ARRAY(struct draft *) drafts; /* oldest first */
    bool is_running;              /* another follows the last when that ends */
    struct target_figures figures;
    struct map span_places; /* see span_sums_add */
    bool figures_changed;
    struct error *trouble; /* the latest in writing */
    int64_t trouble_time;
};

void timeline_init(struct timeline *timeline, struct workshop *workshop, target_id target,
                   const char *label);
void timeline_deinit(struct timeline *timeline);
/* Takes the event, and says that it is this target's. */
void timeline_post(struct timeline *timeline, struct monitor_event event);

/* For when the target gets a process, and had none. */
void timeline_start(struct timeline *timeline, const struct source *source, pid_t pid,
                    int64_t time);
/* For when all its samples have been added, and it has no process left. */
void timeline_stop(struct timeline *timeline);
/* Starts new windows up to this time. */
void timeline_advance(struct timeline *timeline, int64_t now);
void timeline_cut(struct timeline *timeline, int64_t now);

/* `pid` is the process that was added, which the sample is of or descends from. */
void timeline_add(struct timeline *timeline, pid_t pid, struct entry entry);
/* Moves the spans out of a profile that is timed from 0. Its operations stay. */
void timeline_take_spans(struct timeline *timeline, struct draft *draft, pid_t pid,
                         struct profile *sheet);
/* What comes too late for its own window goes into the next. */
NEVER_NULL struct draft *timeline_draft_at(const struct timeline *timeline, int64_t time);
/* The oldest window that can still take samples, or NULL. */
struct draft *timeline_first_unsealed(const struct timeline *timeline);

/* Writes the pieces that are due, and finishes the sealed windows that have all their names. */
void timeline_store(struct timeline *timeline, int64_t now);
/* Puts all that was added up to this time on disk. False while some of it awaits names. */
bool timeline_flush(struct timeline *timeline, int64_t time);
/* When its oldest window ends or ended, if that has anything in it; else INT64_MAX. */
int64_t timeline_next_end(const struct timeline *timeline);
