/* A function that can fail returns one of these, or NULL. Only commands print them. */
#pragma once

#include "core/base/memory.h"

struct error {
    char *message; /* what failed, and why */
    char *remedy;  /* what to do about it, or NULL; may have several lines */
    int code;      /* the errno behind it, or 0 */
};

NEVER_NULL PRINTF_LIKE(1) struct error *error_new(const char *format, ...);
/* The message ends in ": " and the text for code. A lack of descriptors or memory has its remedy.
 */
NEVER_NULL PRINTF_LIKE(2) struct error *error_system(int code, const char *format, ...);
/* These two change error and return it. A context goes before the message, with ": ". */
NEVER_NULL PRINTF_LIKE(2) struct error *error_remedy(struct error *error, const char *format, ...);
NEVER_NULL PRINTF_LIKE(2) struct error *error_context(struct error *error, const char *format, ...);
NEVER_NULL struct error *error_copy(const struct error *error);
void error_free(struct error *error);

/* Returns the earlier of two errors, either of which may be NULL, and frees the other. */
MUST_CHECK struct error *error_first(struct error *first, struct error *second);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *failure_ = (call);                                                           \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)
