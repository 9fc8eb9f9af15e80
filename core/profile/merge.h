#pragma once

#include "core/base/error.h"
#include "core/profile/profile.h"

/* Adds the samples and spans of `next` to `profile`, following them in time. The two must weigh
 * the same thing in the same unit; other columns stay where both have them, and so does what the
 * info says of both. After an error, the profile is as it was. */
MUST_CHECK struct error *profile_merge(struct profile *profile, const struct profile *next);
/* The same, but `next` begins this long after the profile does. *total is 0 at first, and spares a
 * long series of merges from adding everything up each time. */
MUST_CHECK struct error *profile_merge_at(struct profile *profile, const struct profile *next,
                                          int64_t start_time, int64_t *total);
