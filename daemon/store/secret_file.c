#include "daemon/store/secret_file.h"

#include "core/base/files.h"
#include "core/base/lines.h"

#include <errno.h>
#include <sys/stat.h>

enum { MOST_BYTES = 32 << 10 };

static struct error *take_only_line(struct lines *lines, char **secret)
{
    for (;;) {
        struct slice line;
        TRY(lines_next(lines, &line));
        if (!line.start)
            return *secret ? NULL : error_new("it is empty");
        line = slice_trim(line);
        if (slice_is_empty(line))
            continue;
        if (*secret)
            return error_new("it has more than one line");
        for (const char *at = line.start; at < line.end; at++)
            if ((unsigned char)*at < ' ' || *at == 0x7f)
                return error_new("it has a control character");
        *secret = must_strndup(line.start, slice_length(line));
    }
}

struct error *secret_file_read(const char *path, char **secret)
{
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(-1, path);
    *secret = NULL;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_remedy(error_system(errno, "cannot read %s", path),
                            "give a file that the daemon's user may read");
    struct input *input = input_create(fd);
    struct lines lines = {0};
    struct error *error =
        status.st_size > MOST_BYTES ? error_new("it is over 32 KiB") : lines_init(&lines, input);
    if (!error)
        error = take_only_line(&lines, secret);
    lines_deinit(&lines);
    input_free(input);
    return error ? error_remedy(error_context(error, "%s", path),
                                "put the secret alone in it, on one line")
                 : NULL;
}
