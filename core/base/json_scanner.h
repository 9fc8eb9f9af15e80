/* Reads JSON as it goes, so that a document need not fit in memory. Start from {.lines = lines}.
 * Once it has stopped, at an error or at the input's end, every call finds nothing. */
#pragma once

#include "core/base/lines.h"

enum { JSON_LONGEST_TEXT = 1 << 16 }; /* what follows in a longer string is passed over */
enum { JSON_MOST_DEPTH = 10000 };

enum json_kind { JSON_OTHER, JSON_STRING, JSON_WORD /* a number, true, false or null */ };

struct json_scanner {
    struct lines *lines;
    struct buffer text;  /* the last key, string or word */
    bool has_stopped;    /* what was being read then is incomplete */
    struct error *error; /* why, unless the input just ended; the caller takes it */

    struct slice rest;
    uint64_t line_ends;
};

/* The first character of what comes next, or 0. */
char json_peek(struct json_scanner *json);

/* Steps into an object or array, by its first bracket. Any other value is passed over. */
bool json_enter(struct json_scanner *json, char bracket);
/* These step out, and return false, after the last. Commas too many or too few do no harm. */
bool json_next_key(struct json_scanner *json);
bool json_next_item(struct json_scanner *json);

/* Objects and arrays are passed over. */
enum json_kind json_read(struct json_scanner *json);
/* A number, in quotes or not, times 10^decimals and rounded. False if it is none, or too large. */
bool json_read_number(struct json_scanner *json, uint32_t decimals, int64_t *out);

static inline bool json_text_is(const struct json_scanner *json, const char *text)
{
    return json->text.size == strlen(text) && memcmp(json->text.data, text, strlen(text)) == 0;
}
