/* Points in time as people type them, in Unix nanoseconds. */
#pragma once

#include "core/base/units.h"

/* Reads "now", "2h" or "2h ago", "today", "yesterday 22:00", "22:00", "2026-01-31", the same with a
 * time and perhaps a zone, or "@UNIX". Without a zone it is local. A time with no day is the first
 * such after `after`, or where that is 0 the last before now. */
MUST_CHECK struct error *parse_moment(const char *text, int64_t now, int64_t after, int64_t *out);

struct short_text format_moment(int64_t time); /* 2026-01-31 22:00:00 CET */
