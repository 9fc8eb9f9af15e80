/* Counts a call that has ended: in the program's own figures, and in a recorder's. Each cell has
 * one writer, so nothing here waits or locks the bus. */
#include "sdk/spans/library.h"

enum { CELL_INDEX_BITS = 17 };
_Static_assert(1 << CELL_INDEX_BITS == 2 * SPAN_MAX_CELLS, "");

RARELY static uint32_t add_cell(uint32_t key, uint32_t place)
{
    struct store *store = library.store;
    if (LOAD(store->totals.last_cell) >= SPAN_MAX_CELLS - 1)
        return 0;
    uint32_t cell = ++store->totals.last_cell;
    if (cell >= SPAN_MAX_CELLS)
        return 0;
    library.memory->totals.last_cell++;
    for (uint64_t empty = 0;; place++, empty = 0)
        if (atomic_compare_exchange_strong(&store->cell_index[place % (2 * SPAN_MAX_CELLS)], &empty,
                                           (uint64_t)key << 32 | cell))
            return cell;
}

/* The same index serves in both sets of totals. 0 where there is no room. */
static inline uint32_t find_cell(uint32_t slot, uint32_t operation)
{
    uint32_t key = slot * SPAN_MAX_OPERATIONS + operation;
    for (uint32_t place = key * 0x9e3779b1U >> (32 - CELL_INDEX_BITS);; place++) {
        uint64_t entry = LOAD(library.store->cell_index[place % (2 * SPAN_MAX_CELLS)]);
        if (LIKELY(entry >> 32 == key))
            return (uint32_t)entry;
        if (!entry)
            return add_cell(key, place);
    }
}

/* Publishes no calls, for a new epoch. Returns the new version. */
RARELY static uint64_t restart_cell(struct span_cells *totals, struct span_cell *cell,
                                    uint32_t operation, int64_t epoch)
{
    for (int i = 0; i < SPAN_CELL_ROWS; i++) {
        uint32_t row = LOAD(cell->rows[i]);
        for (int j = 0; row && j < SPAN_ROW_BUCKETS; j++)
            STORE(totals->rows[row % SPAN_MAX_ROWS].buckets[j], 0);
    }
    uint64_t version = LOAD(cell->version) + 1;
    _Atomic int64_t *figures = cell->copies[version & 1];
    for (int i = 0; i < SPAN_FIGURES; i++)
        STORE(figures[i], 0);
    STORE(figures[SPAN_FIGURE_EPOCH], epoch);
    STORE(figures[SPAN_FIGURE_SHORTEST], INT64_MAX);
    STORE(figures[SPAN_FIGURE_LAST_BUCKET], -1);
    STORE(cell->operation, operation);
    STORE(cell->version, version);
    return version;
}

RARELY static uint32_t add_row(struct span_cells *totals, _Atomic uint32_t *place)
{
    uint32_t row = LOAD(totals->last_row) < SPAN_MAX_ROWS ? ++totals->last_row : SPAN_MAX_ROWS;
    if (row >= SPAN_MAX_ROWS) {
        count_loss(SPAN_LOST_BUCKETS);
        return 0;
    }
    STORE(*place, row);
    return row;
}

struct outcome {
    uint32_t operation, bucket;
    int64_t duration, self, items, bytes;
    bool unclosed;
};

static inline void add_figure(_Atomic int64_t *to, const _Atomic int64_t *from,
                              enum span_figure figure, int64_t more)
{
    STORE(to[figure], saturating_sum(LOAD(from[figure]), more));
}

RARELY static void add_unclosed(_Atomic int64_t *to, const _Atomic int64_t *from, int64_t time)
{
    for (int i = 0; i < SPAN_FIGURES; i++)
        STORE(to[i], LOAD(from[i]));
    add_figure(to, from, SPAN_FIGURE_UNCLOSED, 1);
    add_figure(to, from, SPAN_FIGURE_UNCLOSED_TIME, time);
}

static inline void add_finished(_Atomic int64_t *to, const _Atomic int64_t *from,
                                const struct outcome *call)
{
    int64_t shortest = LOAD(from[SPAN_FIGURE_SHORTEST]), longest = LOAD(from[SPAN_FIGURE_LONGEST]);
    STORE(to[SPAN_FIGURE_EPOCH], LOAD(from[SPAN_FIGURE_EPOCH]));
    STORE(to[SPAN_FIGURE_COUNT], LOAD(from[SPAN_FIGURE_COUNT]) + 1);
    add_figure(to, from, SPAN_FIGURE_TOTAL, call->duration);
    add_figure(to, from, SPAN_FIGURE_SELF, call->self);
    STORE(to[SPAN_FIGURE_SHORTEST], call->duration < shortest ? call->duration : shortest);
    STORE(to[SPAN_FIGURE_LONGEST], call->duration > longest ? call->duration : longest);
    add_figure(to, from, SPAN_FIGURE_ITEMS, call->items);
    add_figure(to, from, SPAN_FIGURE_BYTES, call->bytes);
    STORE(to[SPAN_FIGURE_UNCLOSED], LOAD(from[SPAN_FIGURE_UNCLOSED]));
    STORE(to[SPAN_FIGURE_UNCLOSED_TIME], LOAD(from[SPAN_FIGURE_UNCLOSED_TIME]));
    STORE(to[SPAN_FIGURE_LAST_BUCKET], call->bucket);
}

static inline void add_to_cell(struct span_cells *totals, uint32_t index, int64_t epoch,
                               const struct outcome *call)
{
    struct span_cell *cell = &totals->cells[index];
    uint64_t version = LOAD(cell->version);
    if (!LIKELY(version && LOAD(cell->copies[version & 1][SPAN_FIGURE_EPOCH]) == epoch))
        version = restart_cell(totals, cell, call->operation, epoch);
    _Atomic int64_t *from = cell->copies[version & 1], *to = cell->copies[~version & 1];
    if (LIKELY(!call->unclosed))
        add_finished(to, from, call);
    else
        add_unclosed(to, from, call->duration);
    STORE(cell->version, version + 1);
    if (!LIKELY(!call->unclosed))
        return;
    _Atomic uint32_t *place = &cell->rows[call->bucket / SPAN_ROW_BUCKETS];
    uint32_t row = LOAD(*place) ?: add_row(totals, place);
    _Atomic int64_t *bucket =
        &totals->rows[row % SPAN_MAX_ROWS].buckets[call->bucket % SPAN_ROW_BUCKETS];
    if (LIKELY(row))
        STORE(*bucket, LOAD(*bucket) + 1);
}

static inline bool count_call(const struct thread *thread, const struct call *call,
                              int64_t duration, bool unclosed, uint32_t recording)
{
    uint32_t cell = find_cell(thread->slot, call->operation);
    if (!LIKELY(cell)) {
        count_loss(SPAN_LOST_TO_MEMORY);
        return false;
    }
    int64_t self = duration - call->nested_time;
    struct outcome outcome = {.operation = call->operation,
                              .bucket = span_histogram_bucket(duration),
                              .duration = duration,
                              .self = self > 0 ? self : 0,
                              .items = call->items,
                              .bytes = call->bytes,
                              .unclosed = unclosed};
    if (recording)
        add_to_cell(&library.memory->totals, cell, recording, &outcome);
    uint32_t group = library.store->operations[call->operation].group;
    add_to_cell(&library.store->totals, cell, LOAD(library.group_epochs[group]), &outcome);
    return true;
}

void totals_add(struct thread *thread, const struct call *call, int64_t duration, uint8_t kind,
                bool unclosed)
{
    uint32_t recording = LOAD(library.header->recording);
    duration = duration > 0 ? duration : 0;
    if (kind != SPAN_RECORD_SLICE && !count_call(thread, call, duration, unclosed, recording))
        return;
    if (!recording && !library.log)
        return;
    struct span_record record = {.field_bytes = (uint16_t)call->field_bytes,
                                 .kind = kind,
                                 .unclosed = unclosed,
                                 .tid = thread->tid,
                                 .operation = call->operation,
                                 .start = call->start,
                                 .duration = duration,
                                 .items = call->items,
                                 .bytes = call->bytes,
                                 .id = call->span & HANDLE_ASYNC ? call->span & HANDLE_ID : 0};
    if (recording)
        events_add_to_ring(thread, &record, call->fields);
    if (library.log)
        events_add_to_log(thread, &record, call->fields);
}
