/* The figures as a table for people. */
#include "sdk/spans/library.h"

#include <errno.h>
#include <stdlib.h>

enum { LEAST_NAME_WIDTH = 17 };

/* With two decimals, or as many as show two digits. */
static void print_milliseconds(FILE *out, int width, double nanoseconds)
{
    int decimals = 2;
    for (int64_t least = 100000; decimals < 6 && nanoseconds > 0 && nanoseconds < (double)least;
         least /= 10)
        decimals++;
    fprintf(out, " %*.*f", width, decimals, nanoseconds / 1e6);
}

static void print_rate(FILE *out, int64_t amount, int64_t nanoseconds)
{
    if (amount > 0 && nanoseconds > 0)
        fprintf(out, " %14.1f", (double)amount * 1e9 / (double)nanoseconds);
    else
        fprintf(out, " %14s", "-");
}

static int width_of(const char *name)
{
    int width = 0;
    for (; *name; name++)
        width += (*name & 0xc0) != 0x80;
    return width;
}

/* Control characters would steer the terminal. */
static void print_name(FILE *out, const char *name, int width)
{
    for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
        bool is_wide_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        at += is_wide_control;
        putc(is_wide_control || *at < ' ' || *at == 0x7f ? '?' : *at, out);
    }
    fprintf(out, "%*s", width - width_of(name), "");
}

static void print_rows(FILE *out, const flamefold_figures *rows, size_t count)
{
    int width = LEAST_NAME_WIDTH;
    bool has_items = false, has_bytes = false, has_unclosed = false;
    for (const flamefold_figures *row = rows; row < rows + count; row++) {
        width = width_of(row->name) > width ? width_of(row->name) : width;
        has_items |= row->items > 0;
        has_bytes |= row->bytes > 0;
        has_unclosed |= row->unclosed > 0;
    }
    fprintf(out, "%-*s %8s %12s %10s %10s %10s %11s %10s %10s%s%s%s\n", width, "Operation", "Count",
            "Total (ms)", "Avg (ms)", "Min (ms)", "Max (ms)", "Self (ms)", "p50 (ms)", "p99 (ms)",
            has_items ? "        Items/s" : "", has_bytes ? "        Bytes/s" : "",
            has_unclosed ? "   Unclosed" : "");
    for (const flamefold_figures *row = rows; row < rows + count; row++) {
        print_name(out, row->name, width);
        fprintf(out, " %8lld", (long long)row->count);
        print_milliseconds(out, 12, (double)row->total_ns);
        print_milliseconds(out, 10, row->count ? (double)row->total_ns / (double)row->count : 0);
        print_milliseconds(out, 10, (double)row->min_ns);
        print_milliseconds(out, 10, (double)row->max_ns);
        print_milliseconds(out, 11, (double)row->self_ns);
        print_milliseconds(out, 10, (double)row->p50_ns);
        print_milliseconds(out, 10, (double)row->p99_ns);
        if (has_items)
            print_rate(out, row->items, row->total_ns);
        if (has_bytes)
            print_rate(out, row->bytes, row->total_ns);
        if (has_unclosed)
            fprintf(out, " %10lld", (long long)row->unclosed);
        putc('\n', out);
    }
}

static void print_table(FILE *out, flamefold_group group, const char *prefix)
{
    size_t capacity = flamefold_group_list(group, prefix, NULL, 0);
    flamefold_figures *rows = calloc(capacity + 1, sizeof *rows);
    if (!rows)
        return;
    size_t count = flamefold_group_list(group, prefix, rows, capacity);
    print_rows(out, rows, count < capacity ? count : capacity);
    free(rows);
    if (count == 0 && !flamefold_group_is_enabled(group))
        fputs("Spans are off: enable them, set FLAMEFOLD_SPANS, or use flamefold record.\n", out);
    flamefold_losses losses;
    flamefold_get_losses(&losses);
    if (losses.spans > 0)
        fprintf(out, "Spans that were past a limit, and are not counted: %lld.\n",
                (long long)losses.spans);
}

void flamefold_print(FILE *stream, const char *prefix)
{
    int saved_errno = errno;
    if (stream)
        print_table(stream, 0, prefix);
    for (uint32_t i = 0; stream && i < library.header->metadata_count; i++) {
        struct span_metadata entry = control_metadata(i);
        fputs(i ? "" : "\n", stream);
        print_name(stream, entry.key, width_of(entry.key));
        fputs(": ", stream);
        print_name(stream, entry.value, width_of(entry.value));
        putc('\n', stream);
    }
    errno = saved_errno;
}

size_t flamefold_group_format(flamefold_group group, const char *prefix, char *text, size_t size)
{
    int saved_errno = errno;
    char *table = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&table, &length);
    if (out) {
        print_table(out, group, prefix);
        fclose(out);
    }
    if (size > 0)
        snprintf(text, size, "%s", table ?: "");
    free(table);
    errno = saved_errno;
    return length;
}
