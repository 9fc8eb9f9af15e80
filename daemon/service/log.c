#include "daemon/service/log.h"

#include "core/base/files.h"
#include "core/base/text.h"

#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

/* The variable is inherited by programs whose output goes elsewhere, so it names the stream. */
static bool goes_to_the_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    AUTO_FREE char *ours = must_format("%ju:%ju", status.st_dev, status.st_ino);
    return strcmp(stream, ours) == 0;
}

static void write_line(int priority, const char *text)
{
    AUTO_BUFFER struct buffer line = {0};
    if (goes_to_the_journal()) {
        buffer_format(&line, "<%d>", priority);
    } else {
        char stamp[32];
        struct tm parts;
        time_t now = time(NULL);
        strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
        buffer_format(&line, "%s %s", stamp, priority == LOG_WARNING ? "warning: " : "");
    }
    text_add_printable(&line, text);
    buffer_add_byte(&line, '\n');
    /* A log that cannot be written is no reason to stop. */
    UNUSED bool written = fd_write_all(STDERR_FILENO, line.data, line.size);
}

void log_event(const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    write_line(LOG_INFO, text);
}

void log_failure(const struct error *error, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    AUTO_FREE char *remedy = error && error->remedy ? must_strdup(error->remedy) : NULL;
    AUTO_BUFFER struct buffer line = {0};
    buffer_add_text(&line, text);
    if (error)
        buffer_format(&line, "%s%s", *text ? ": " : "", error->message);
    for (char *rest = remedy, *part; (part = strsep(&rest, "\n"));)
        buffer_format(&line, "%s%s", text_ends_with(buffer_text(&line), ";") ? " " : "; ", part);
    write_line(LOG_WARNING, buffer_text(&line));
}

void log_hook(UNUSED void *context, const char *line)
{
    write_line(LOG_INFO, line);
}
