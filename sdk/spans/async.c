/* Spans that overlap others and move between threads, and the slices in which they run. */
#include "sdk/spans/library.h"

static uint32_t index_of(flamefold_span span)
{
    return span & (SPAN_MAX_ASYNC - 1);
}

struct async_span *async_lock(flamefold_span span)
{
    struct async_span *async = &library.store->async[index_of(span)];
    pthread_mutex_lock(&async->lock);
    if (async->call.span == span)
        return async;
    pthread_mutex_unlock(&async->lock);
    return NULL;
}

/* A thread keeps a few free entries, so that it seldom takes the library's lock. */
static bool take_entry(struct thread *thread, uint32_t *index)
{
    if (thread->spare_count > 0) {
        *index = thread->spare_async[--thread->spare_count];
        return true;
    }
    struct store *store = library.store;
    bool was_busy = library_lock();
    *index = store->first_free_async ? store->first_free_async - 1 : library.header->async_count;
    if (store->first_free_async)
        store->first_free_async = store->async[*index].next_free;
    else if (*index < SPAN_MAX_ASYNC)
        library.header->async_count = *index + 1;
    library_unlock(was_busy);
    if (*index >= SPAN_MAX_ASYNC)
        count_loss(SPAN_LOST_TO_ASYNC);
    return *index < SPAN_MAX_ASYNC;
}

static void return_entry(struct thread *thread, uint32_t index)
{
    if (thread->spare_count < SPARE_ASYNC) {
        thread->spare_async[thread->spare_count++] = index;
        return;
    }
    bool was_busy = library_lock();
    library.store->async[index].next_free = library.store->first_free_async;
    library.store->first_free_async = index + 1;
    library_unlock(was_busy);
}

/* 0 unless it is an async span that is open, or a plain one that is open on this thread. */
static uint32_t operation_of(struct thread *thread, flamefold_span span)
{
    const struct frame *frame = span ? calls_find(thread, span) : NULL;
    if (frame || !(span & HANDLE_ASYNC))
        return frame ? frame->call.operation : 0;
    struct async_span *async = async_lock(span);
    if (!async)
        return 0;
    uint32_t operation = async->call.operation;
    pthread_mutex_unlock(&async->lock);
    return operation;
}

static flamefold_span open_entry(const struct thread *thread, uint32_t index, uint32_t operation,
                                 flamefold_span parent)
{
    struct async_span *async = &library.store->async[index];
    struct span_open *open = &library.memory->async[index];
    pthread_mutex_lock(&async->lock);
    uint64_t id = (++async->uses << HANDLE_ASYNC_BITS | index) & HANDLE_ID;
    struct call *call = &async->call;
    flamefold_span span = call->span = HANDLE_ASYNC | library.generation | id;
    async->parent = parent;
    call->operation = operation;
    call->field_bytes = 0;
    call->nested_time = call->items = call->bytes = 0;
    call->start = flamefold_clock();
    STORE(open->tid, thread->tid);
    STORE(open->start, call->start);
    STORE(open->id, id);
    STORE(open->operation, operation);
    pthread_mutex_unlock(&async->lock);
    return span;
}

flamefold_span flamefold_span_begin_async(flamefold_group group, const char *name, size_t length,
                                          flamefold_span parent)
{
    struct thread *thread = flamefold_group_is_enabled(group) ? thread_enter() : NULL;
    if (!thread)
        return 0;
    if (parent == FLAMEFOLD_CURRENT)
        parent = thread->top->call.span;
    uint32_t operation = operation_find(operation_of(thread, parent), group, name, length), index;
    flamefold_span span =
        operation && take_entry(thread, &index) ? open_entry(thread, index, operation, parent) : 0;
    thread_leave();
    return span;
}

void async_add_nested_time(flamefold_span span, int64_t time)
{
    struct async_span *async = async_lock(span);
    if (async) {
        async->call.nested_time = saturating_sum(async->call.nested_time, time);
        pthread_mutex_unlock(&async->lock);
    }
}

static void end_slice(struct thread *thread, const struct frame *slice, int64_t now)
{
    calls_abandon(thread, slice, now);
    calls_pop(thread, now, false);
}

int64_t async_end(struct thread *thread, flamefold_span span, int64_t now)
{
    const struct frame *slice = calls_find(thread, span);
    if (slice)
        end_slice(thread, slice, now);
    struct async_span *async = async_lock(span);
    if (!async)
        return -1;
    STORE(library.memory->async[index_of(span)].operation, 0);
    int64_t duration = now - async->call.start;
    flamefold_span parent = async->parent;
    async->call.counters = totals_find_counters(thread->slot, async->call.operation);
    totals_add(thread, &async->call, duration, SPAN_RECORD_ASYNC, false);
    async->call.span = 0;
    pthread_mutex_unlock(&async->lock);
    return_entry(thread, index_of(span));

    struct frame *around = parent ? calls_find(thread, parent) : NULL;
    if (around)
        around->call.nested_time = saturating_sum(around->call.nested_time, duration);
    else if (parent & HANDLE_ASYNC)
        async_add_nested_time(parent, duration);
    return duration;
}

void flamefold_enter(flamefold_span span)
{
    struct thread *thread = span & HANDLE_ASYNC ? thread_enter() : NULL;
    if (!thread)
        return;
    struct frame *slice = calls_find(thread, span);
    uint32_t operation = slice ? 0 : operation_of(thread, span);
    if (slice)
        slice->reentries++;
    else if (operation)
        calls_push_slice(thread, operation, span);
    thread_leave();
}

void flamefold_exit(flamefold_span span)
{
    struct thread *thread = span & HANDLE_ASYNC ? thread_enter() : NULL;
    if (!thread)
        return;
    struct frame *slice = calls_find(thread, span);
    if (slice && slice->reentries > 0)
        slice->reentries--;
    else if (slice)
        end_slice(thread, slice, flamefold_clock());
    thread_leave();
}

void flamefold_ran_here(flamefold_span span)
{
    struct thread *thread = span & HANDLE_ASYNC ? thread_enter() : NULL;
    if (!thread)
        return;
    struct async_span *async = async_lock(span);
    if (async) {
        struct call slice = {
            .span = span, .operation = async->call.operation, .start = async->call.start};
        pthread_mutex_unlock(&async->lock);
        totals_add(thread, &slice, flamefold_clock() - slice.start, SPAN_RECORD_SLICE, false);
    }
    thread_leave();
}
