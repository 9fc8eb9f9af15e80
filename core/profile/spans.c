#include "core/profile/spans.h"

void span_table_init(struct span_table *table)
{
    *table = (struct span_table){0};
    ARRAY_EXTEND(table->operations, 1);
}

void span_table_deinit(struct span_table *table)
{
    ARRAY_EACH (totals, table->totals)
        span_figures_deinit(&totals->figures);
    free(table->operations.items);
    free(table->totals.items);
    free(table->events.items);
    free(table->fields.items);
    free(table->metadata.items);
    hash_index_deinit(&table->operation_index);
    hash_index_deinit(&table->totals_index);
}

uint32_t span_table_add_operation(struct span_table *table, uint32_t parent, uint32_t name)
{
    uint64_t hash = hash_pair(parent, name);
    struct hash_probe probe = hash_index_probe(&table->operation_index, hash);
    for (uint32_t id; hash_probe_next(&probe, &id);)
        if (table->operations.items[id].parent == parent &&
            table->operations.items[id].name == name)
            return id;
    hash_index_add(&table->operation_index, hash, table->operations.count);
    return ARRAY_PUSH(table->operations, (struct span_operation){parent, name});
}

struct span_figures *span_table_figures(struct span_table *table, uint32_t operation,
                                        uint32_t execution)
{
    uint64_t hash = hash_pair(operation, execution);
    struct hash_probe probe = hash_index_probe(&table->totals_index, hash);
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        struct span_totals *known = &table->totals.items[id];
        if (known->operation == operation && known->execution == execution)
            return &known->figures;
    }
    hash_index_add(&table->totals_index, hash, table->totals.count);
    uint32_t added = ARRAY_PUSH(
        table->totals, (struct span_totals){.operation = operation, .execution = execution});
    return &table->totals.items[added].figures;
}

void span_table_add_event(struct span_table *table, struct span_event event,
                          const struct span_field *fields, uint32_t field_count)
{
    event.first_field = table->fields.count;
    event.field_count = field_count;
    for (uint32_t i = 0; i < field_count; i++)
        ARRAY_PUSH(table->fields, fields[i]);
    ARRAY_PUSH(table->events, event);
}

void span_table_set_metadata(struct span_table *table, uint32_t key, uint32_t value)
{
    ARRAY_EACH (known, table->metadata) {
        if (known->key == key) {
            known->value = value;
            return;
        }
    }
    ARRAY_PUSH(table->metadata, (struct span_field){key, value});
}

bool span_table_has_every_event(const struct span_table *table)
{
    int64_t calls = 0, events = 0;
    ARRAY_EACH (totals, table->totals)
        calls = span_sum(span_sum(calls, totals->figures.count), totals->figures.unclosed);
    ARRAY_EACH (event, table->events)
        events += event->kind != SPAN_SLICE;
    return events >= calls;
}
