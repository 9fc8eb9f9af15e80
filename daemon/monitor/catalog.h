/* What all targets and windows share: unwind rules, and one profile without samples, in which each
 * address is named once. A profile only grows, so now and then a fresh one takes its place. */
#pragma once

#include "collector/collector.h"
#include "symbolizer/symbolizer.h"

struct catalog {
    struct collector_tools tools;
    struct symbolizer_options options;
    struct profile *profile;
    struct symbolizer *symbolizer;
    uint32_t generation;
    int64_t born;
    size_t needed_size; /* what it had soon after that, which a fresh one would have again */

    pid_t worker;
    int64_t worker_cpu_time, earlier_workers_cpu_time;
};

void catalog_init(struct catalog *catalog, enum unwind_method method,
                  const struct symbolizer_options *options);
void catalog_deinit(struct catalog *catalog);

/* Points a ledger at the present profile. */
void catalog_bind(struct catalog *catalog, struct ledger *ledger);

/* Whether locations wait for the worker. */
bool catalog_is_naming(const struct catalog *catalog);
bool catalog_wants_renewal(struct catalog *catalog, int64_t now);
/* Starts afresh, and returns the old profile, for the caller to move ledgers off and to free. */
NEVER_NULL struct profile *catalog_renew(struct catalog *catalog);

/* Of all its workers so far. */
int64_t catalog_worker_cpu_time(struct catalog *catalog);

/* Copies the symbolizer's notes that concern the window's code. */
void catalog_copy_notes(const struct catalog *catalog, struct profile *window);
