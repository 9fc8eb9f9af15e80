/* The events that can be sampled, by perf's usual names and by libpfm4's. */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* The part of a perf_event_attr that says what to count. */
struct event_code {
    uint32_t type;
    uint64_t config, config1, config2;
    uint8_t precise;
    bool user, kernel;
    bool without_guest, without_host; /* the modes that it counts in */
};

struct known_event {
    const char *name;
    const char *description;
    const char *source; /* software, hardware, or libpfm4's name of a PMU */
};

/* Takes the suffixes :u and :k on any name, and raw codes such as r01c4. */
MUST_CHECK struct error *event_code_find(const char *name, struct event_code *out);

/* The usual names, and then those of this machine's PMUs. */
void event_names_visit(void (*visit)(const struct known_event *event, void *context),
                       void *context);
