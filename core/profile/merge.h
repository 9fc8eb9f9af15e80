#pragma once

#include "core/base/error.h"
#include "core/profile/profile.h"

/* Adds the samples and spans of `next` to `profile`, following them in time. The two must weigh
 * the same thing in the same unit; other columns stay where both have them, and so does what the
 * info says of both. After an error, the profile is as it was. */
MUST_CHECK struct error *profile_merge(struct profile *profile, const struct profile *next);
