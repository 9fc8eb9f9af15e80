/* Reads the stacks that were too deep for the kernel's copy, as soon after the sample as it can.
 * All zeroes is the starting state. */
#pragma once

#include "collector/queue.h"
#include "collector/source/stack_reader.h"

struct deep_thread {
    int32_t pid, tid;
    uint64_t address;
};

struct deep_stacks {
    ARRAY(struct deep_thread) wanted;
    struct buffer bytes;
    int64_t last_wanted; /* when */
    int64_t latest[16];  /* the same, for the last few */
    uint32_t noticed;
    int32_t last_pid;
    struct read_budget budget;
    bool refused;
};

void deep_stacks_notice(struct deep_stacks *deep, const struct event_queue *queue,
                        const struct event *sample);
/* Pushes a read for each thread that was noticed since the last call. */
void deep_stacks_read(struct deep_stacks *deep, struct event_queue *queue);
/* Just after a deep thread that is still running will next be sampled; at most a period away. */
int64_t deep_stacks_next_sample(const struct deep_stacks *deep, int64_t period, int64_t now);
void deep_stacks_deinit(struct deep_stacks *deep);
