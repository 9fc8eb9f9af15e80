#include "core/base/clock.h"
#include "tests/support/random_profile.h"
#include "tests/support/testing.h"

#include <inttypes.h>

static int64_t below(uint64_t *seed, int64_t limit)
{
    return (int64_t)(random_next(seed) % (uint64_t)limit);
}

static string_id any_of(struct profile *profile, uint64_t *seed, const char *prefix, int count)
{
    AUTO_FREE char *text = must_format("%s%d", prefix, (int)below(seed, count));
    return profile_add_string(profile, text);
}

static struct span_event random_event(struct profile *profile, uint64_t *seed)
{
    struct span_event event = {0};
    for (int64_t depth = below(seed, 3); depth >= 0; depth--)
        event.operation = span_table_add_operation(&profile->spans, event.operation,
                                                   any_of(profile, seed, "op", 4));
    event.thread = (uint32_t)below(seed, profile->threads.count);
    event.start = below(seed, profile->info.duration + MILLISECOND) - MILLISECOND;
    event.duration = below(seed, INT64_C(1) << below(seed, 25));
    event.items = below(seed, 3) ? 0 : below(seed, 1000);
    event.bytes = below(seed, 3) ? 0 : below(seed, INT64_C(1) << 40);
    event.execution = (uint16_t)below(seed, 3);
    event.kind = below(seed, 2) ? SPAN_CALL : (uint8_t)below(seed, SPAN_ADDED + 1);
    event.id = event.kind == SPAN_ASYNC || event.kind == SPAN_SLICE ? random_next(seed) : 0;
    event.unclosed = event.kind != SPAN_ADDED && below(seed, 10) == 0;
    return event;
}

static void count_call(struct span_table *spans, const struct span_event *call, int64_t self)
{
    struct span_figures *figures = span_table_figures(spans, call->operation, call->execution);
    if (call->unclosed) {
        figures->unclosed++;
        figures->unclosed_time += call->duration;
        return;
    }
    span_figures_add_call(figures, call->duration, self);
    figures->items += call->items;
    figures->bytes += call->bytes;
}

void random_profile_add_spans(struct profile *profile, uint64_t *seed, uint32_t call_count)
{
    struct span_table *spans = &profile->spans;
    for (uint32_t i = 0; i < call_count; i++) {
        struct span_event event = random_event(profile, seed);
        if (event.kind != SPAN_SLICE)
            count_call(spans, &event, below(seed, event.duration + 1));
        struct span_field fields[2];
        for (size_t j = 0; j < COUNT_OF(fields); j++) {
            fields[j].key = profile_add_string(profile, j ? "user" : "size");
            fields[j].value = any_of(profile, seed, "\"é\" ", 20);
        }
        if (below(seed, 10) == 0)
            span_table_set_metadata(spans, any_of(profile, seed, "key", 3), fields[0].value);
        if (below(seed, 10) > 0) {
            span_table_add_event(spans, event, fields, (uint32_t)below(seed, 3));
        } else {
            spans->dropped_events++;
            spans->unjoined_events += below(seed, 2);
        }
    }
}

static struct buffer describe_operation(const struct profile *profile, const char *what,
                                        uint32_t id, uint32_t execution)
{
    const struct span_operation *operations = profile->spans.operations.items;
    struct buffer out = {0};
    buffer_format(&out, "%s of execution %u", what, execution);
    for (; id; id = operations[id].parent)
        buffer_format(&out, " in %s", profile_text(profile, operations[id].name));
    return out;
}

static char *describe_totals(const struct profile *profile, const struct span_totals *totals)
{
    const struct span_figures *figures = &totals->figures;
    struct buffer out = describe_operation(profile, "totals", totals->operation, totals->execution);
    int64_t numbers[] = {figures->count,   figures->total,    figures->shortest,
                         figures->longest, figures->self,     figures->items,
                         figures->bytes,   figures->unclosed, figures->unclosed_time};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_format(&out, " %" PRId64, numbers[i]);
    ARRAY_EACH (bucket, figures->buckets)
        buffer_format(&out, " %u:%" PRId64, bucket->index, bucket->count);
    return buffer_take_text(&out);
}

static char *describe_event(const struct profile *profile, const struct span_event *event)
{
    const struct profile_thread *thread = &profile->threads.items[event->thread];
    struct buffer out = describe_operation(profile, "event", event->operation, event->execution);
    int64_t numbers[] = {thread->pid,  thread->tid,        event->start,
                         event->items, event->duration,    event->bytes,
                         event->kind,  (int64_t)event->id, event->unclosed};
    buffer_format(&out, " on %s", profile_text(profile, thread->name));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_format(&out, " %" PRId64, numbers[i]);
    for (uint32_t i = 0; i < event->field_count; i++) {
        struct span_field field = profile->spans.fields.items[event->first_field + i];
        buffer_format(&out, " %s=%s", profile_text(profile, field.key),
                      profile_text(profile, field.value));
    }
    return buffer_take_text(&out);
}

char *describe_spans(const struct profile *profile)
{
    const struct span_table *spans = &profile->spans;
    struct text_list lines = {0};
    ARRAY_EACH (totals, spans->totals)
        ARRAY_PUSH(lines, describe_totals(profile, totals));
    ARRAY_EACH (event, spans->events)
        ARRAY_PUSH(lines, describe_event(profile, event));
    ARRAY_EACH (pair, spans->metadata)
        ARRAY_PUSH(lines, must_format("metadata %s=%s", profile_text(profile, pair->key),
                                      profile_text(profile, pair->value)));
    if (spans->dropped_events || spans->unjoined_events)
        ARRAY_PUSH(lines, must_format("dropped %" PRId64 ", unjoined %" PRId64,
                                      spans->dropped_events, spans->unjoined_events));
    struct buffer out = {0};
    add_sorted_lines(&out, &lines);
    return buffer_take_text(&out);
}
