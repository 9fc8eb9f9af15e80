#include "core/base/error.h"

#include <errno.h>
#include <string.h>

struct error *error_new(const char *format, ...)
{
    struct error *error = must_calloc(1, sizeof *error);
    error->message = FORMAT_ARGUMENTS(format);
    return error;
}

struct error *error_system(int code, const char *format, ...)
{
    AUTO_FREE char *what = FORMAT_ARGUMENTS(format);
    struct error *error = error_new("%s: %s", what, strerror(code));
    error->code = code;
    if (code == EMFILE)
        return error_remedy(error, "raise the limit on open files (ulimit -n)");
    if (code == ENFILE || code == ENOMEM)
        return error_remedy(error, "end other programs, or raise the system's limit");
    return error;
}

struct error *error_remedy(struct error *error, const char *format, ...)
{
    char *remedy = FORMAT_ARGUMENTS(format);
    free(error->remedy);
    error->remedy = remedy;
    return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
    AUTO_FREE char *context = FORMAT_ARGUMENTS(format);
    AUTO_FREE char *cause = error->message;
    error->message = must_format("%s: %s", context, cause);
    return error;
}

struct error *error_copy(const struct error *error)
{
    struct error *copy = error_new("%s", error->message);
    copy->remedy = error->remedy ? must_strdup(error->remedy) : NULL;
    copy->code = error->code;
    return copy;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->remedy);
    free(error);
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_free(second);
    return first;
}
