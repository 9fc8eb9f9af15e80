/* Runs a source in a thread of its own, so that it never waits on files, names or output. */
#pragma once

#include "collector/source/source.h"

struct sampler;

/* Returns once the source has started. */
MUST_CHECK struct error *sampler_start(struct source *source, const struct source_target *target,
                                       struct sampler **out);
/* Returns once the source has stopped and all its events are published. Frees the sampler. */
void sampler_stop(struct sampler *sampler);

/* Names the calling thread as a sampler, and asks that it be woken promptly. */
void sampler_prepare_thread(void);
