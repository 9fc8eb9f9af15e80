#include "daemon/cli/comparing/ranges.h"

#include "core/base/buffer.h"
#include "core/base/clock.h"
#include "core/base/moment.h"
#include "daemon/cli/terminal.h"

#include <string.h>

static int64_t length_of(struct window_range range)
{
    return (range.until == INT64_MAX ? clock_read(CLOCK_REALTIME) : range.until) - range.since;
}

static struct error *fill_earlier_range(struct side_ranges *ranges, bool is_one_series)
{
    struct window_options *before = &ranges->windows[BEFORE], *after = &ranges->windows[AFTER];
    struct window_range earlier, later;
    TRY(window_range_of(after, &later));
    struct error *error = window_range_of(before, &earlier);
    if (error)
        return error_context(error, "the earlier range");
    if (!before->since && !before->until && !is_one_series) {
        before->since = after->since;
        before->until = after->until;
        return NULL;
    }
    if (!after->since)
        return is_one_series ? error_remedy(error_new("the later range has no start"),
                                            "add --since: --since 1h compares the last hour with "
                                            "the one before it")
                             : NULL;
    int64_t length = length_of(later);
    if (before->since && before->until && llabs(length_of(earlier) - length) > length / 20)
        terminal_line(STYLE_WARNING,
                      "flamefold: the ranges last %s and %s, and amounts are compared, not shares",
                      format_duration(length_of(earlier)).text, format_duration(length).text);
    if (!before->until) {
        earlier.until = before->since ? earlier.since + length : later.since;
        before->until = ranges->earlier_until =
            must_format("@%s", format_decimal(MAX(earlier.until, 0), 9).text);
    }
    if (!before->since)
        before->since = ranges->earlier_since =
            must_format("@%s", format_decimal(MAX(earlier.until - length, 0), 9).text);
    return NULL;
}

static char *name_side(const char *operand, const struct window_options *options)
{
    struct buffer name = {0};
    struct window_range range;
    error_free(window_range_of(options, &range));
    buffer_add_text(&name, operand);
    ARRAY_EACH (target, options->targets)
        buffer_format(&name, " %s", *target);
    if (options->since)
        buffer_format(&name, " from %s", format_moment(range.since).text);
    if (options->until)
        buffer_format(&name, " to %s", format_moment(range.until).text);
    return buffer_take_text(&name);
}

struct error *side_ranges_init(struct side_ranges *ranges, char *const *operands,
                               const struct window_options *before,
                               const struct window_options *after)
{
    *ranges = (struct side_ranges){.windows = {*before, *after}};
    bool is_windows[SIDE_COUNT];
    EACH_SIDE (side)
        is_windows[side] = directory_has_windows(operands[side]);
    if (before->targets.count == 0)
        ranges->windows[BEFORE].targets = after->targets;
    bool is_one_series = is_windows[AFTER] && strcmp(operands[BEFORE], operands[AFTER]) == 0 &&
                         !before->targets.count;
    if (is_windows[BEFORE])
        TRY(fill_earlier_range(ranges, is_one_series));
    /* Where neither is a runs directory, reading refuses the options. */
    if (is_windows[AFTER] && !is_windows[BEFORE])
        ranges->windows[BEFORE] = *before;
    if (is_windows[BEFORE] && !is_windows[AFTER])
        ranges->windows[AFTER] = (struct window_options){0};
    EACH_SIDE (side)
        ranges->names[side] = name_side(operands[side], &ranges->windows[side]);
    return NULL;
}

void side_ranges_deinit(struct side_ranges *ranges)
{
    EACH_SIDE (side)
        free(ranges->names[side]);
    free(ranges->earlier_since);
    free(ranges->earlier_until);
}
