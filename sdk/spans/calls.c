/* The stack of spans that are open on a thread. */
#include "sdk/spans/library.h"

/* All that these two call is inlined, but for what is rare. */
#define HOT __attribute__((flatten))

int64_t flamefold_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static uint32_t current_operation(const struct thread *thread)
{
    return thread->depth ? thread->stack[thread->depth - 1].call.operation : 0;
}

static void add_nested_time(struct thread *thread, int64_t time)
{
    struct call *parent = thread->depth ? &thread->stack[thread->depth - 1].call : NULL;
    if (parent)
        parent->nested_time = saturating_sum(parent->nested_time, time);
}

struct frame *calls_push(struct thread *thread, uint32_t operation, flamefold_span async)
{
    uint32_t depth = thread->depth;
    if (!LIKELY(depth < SPAN_MAX_DEPTH)) {
        if (!async)
            count_loss(SPAN_LOST_TO_DEPTH);
        return NULL;
    }
    struct frame *frame = &thread->stack[depth];
    struct call *call = &frame->call;
    uint64_t id = (++thread->serial << HANDLE_THREAD_BITS | thread->slot) << HANDLE_DEPTH_BITS;
    call->span = async ?: library.generation | ((id | depth) & HANDLE_ID);
    call->operation = operation;
    call->field_bytes = frame->reentries = 0;
    call->nested_time = call->items = call->bytes = 0;
    thread->depth = depth + 1;

    struct span_open *open = &thread->shared->stack[depth];
    STORE(open->operation, operation);
    STORE(open->tid, thread->tid);
    STORE(open->id, async & HANDLE_ID);
    call->start = flamefold_clock();
    STORE(open->start, call->start);
    STORE(thread->shared->depth, depth + 1);
    return frame;
}

void calls_pop(struct thread *thread, int64_t now, bool unclosed)
{
    struct call *call = &thread->stack[--thread->depth].call;
    STORE(thread->shared->depth, thread->depth);
    int64_t duration = now - call->start;
    bool is_slice = call->span & HANDLE_ASYNC;
    if (LIKELY(!is_slice && !unclosed))
        add_nested_time(thread, duration);
    else if (is_slice && call->nested_time > 0)
        async_add_nested_time(call->span, call->nested_time);
    totals_add(thread, call, duration, is_slice ? SPAN_RECORD_SLICE : SPAN_RECORD_CALL,
               unclosed && !is_slice);
}

RARELY void calls_abandon(struct thread *thread, uint32_t depth, int64_t now)
{
    while (thread->depth > depth)
        calls_pop(thread, now, true);
}

struct frame *calls_find(struct thread *thread, flamefold_span span)
{
    for (uint32_t depth = thread->depth; depth-- > 0;)
        if (LIKELY(thread->stack[depth].call.span == span))
            return &thread->stack[depth];
    return NULL;
}

HOT flamefold_span flamefold_span_begin(flamefold_group group, const char *name, size_t length)
{
    struct thread *thread = flamefold_group_is_enabled(group) ? thread_enter() : NULL;
    if (!thread)
        return 0;
    uint32_t operation = operation_find(current_operation(thread), group, name, length);
    struct frame *frame = operation ? calls_push(thread, operation, 0) : NULL;
    flamefold_span span = frame ? frame->call.span : 0;
    thread_leave();
    return span;
}

/* One from before a fork belongs to the parent. */
static bool is_ours(flamefold_span span)
{
    return span && (span & HANDLE_GENERATION) == library.generation;
}

HOT int64_t flamefold_span_end(flamefold_span span)
{
    struct thread *thread = is_ours(span) ? thread_enter() : NULL;
    if (!thread)
        return -1;
    int64_t now = flamefold_clock(), duration = -1;
    struct frame *frame = span & HANDLE_ASYNC ? NULL : calls_find(thread, span);
    if (LIKELY(frame)) {
        uint32_t depth = (uint32_t)(frame - thread->stack) + 1;
        if (!LIKELY(depth == thread->depth))
            calls_abandon(thread, depth, now);
        duration = now - frame->call.start;
        calls_pop(thread, now, false);
    } else if (!(span & HANDLE_ASYNC) || (duration = async_end(thread, span, now)) < 0) {
        count_loss(SPAN_STRAY_ENDS);
    }
    thread_leave();
    return duration;
}

static void add_counts(struct call *call, int64_t items, int64_t bytes)
{
    call->items = saturating_sum(call->items, items > 0 ? items : 0);
    call->bytes = saturating_sum(call->bytes, bytes > 0 ? bytes : 0);
}

void flamefold_span_add(flamefold_group group, const char *name, size_t length, int64_t duration_ns,
                        int64_t items, int64_t bytes)
{
    struct thread *thread = flamefold_group_is_enabled(group) ? thread_enter() : NULL;
    if (!thread)
        return;
    int64_t duration = duration_ns > 0 ? duration_ns : 0;
    struct call call = {.start = flamefold_clock() - duration,
                        .operation =
                            operation_find(current_operation(thread), group, name, length)};
    add_counts(&call, items, bytes);
    if (call.operation) {
        add_nested_time(thread, duration);
        totals_add(thread, &call, duration, SPAN_RECORD_ADDED, false);
    }
    thread_leave();
}

/* An open span, held so that it can be changed. */
struct held_call {
    struct call *call;
    struct async_span *async;
};

static void release_call(struct held_call held)
{
    if (held.async)
        pthread_mutex_unlock(&held.async->lock);
    thread_leave();
}

static struct held_call hold_call(flamefold_span span)
{
    struct held_call held = {0};
    struct thread *thread = is_ours(span) ? thread_enter() : NULL;
    if (!thread)
        return held;
    struct frame *frame;
    if (span & HANDLE_ASYNC)
        held.call = (held.async = async_lock(span)) ? &held.async->call : NULL;
    else
        held.call = (frame = calls_find(thread, span)) ? &frame->call : NULL;
    if (!held.call)
        release_call(held);
    return held;
}

void flamefold_span_count(flamefold_span span, int64_t items, int64_t bytes)
{
    struct held_call held = hold_call(span);
    if (held.call) {
        add_counts(held.call, items, bytes);
        release_call(held);
    }
}

static void remove_field(struct call *call, const char *key, size_t key_length)
{
    char *end = call->fields + call->field_bytes;
    for (char *field = call->fields; field < end;) {
        size_t length = strlen(field);
        char *next = strchr(field + length + 1, '\0') + 1;
        if (length == key_length && memcmp(field, key, length) == 0) {
            memmove(field, next, (size_t)(end - next));
            call->field_bytes -= (uint32_t)(next - field);
            return;
        }
        field = next;
    }
}

static void append_field_text(struct call *call, const char *text, size_t length)
{
    memcpy(call->fields + call->field_bytes, text, length);
    call->fields[call->field_bytes + length] = '\0';
    call->field_bytes += (uint32_t)length + 1;
}

void flamefold_span_field(flamefold_span span, const char *key, size_t key_length,
                          const char *value, size_t value_length)
{
    enum { LONGEST_VALUE = SPAN_MAX_FIELD_BYTES / 2 };
    struct held_call held = hold_call(span);
    if (!held.call)
        return;
    key_length = key ? strnlen(key, key_length) : 0;
    value_length = value ? fitting_length(value, strnlen(value, value_length), LONGEST_VALUE) : 0;
    remove_field(held.call, key ?: "", key_length);
    if (key_length + value_length + 2 <= SPAN_MAX_FIELD_BYTES - held.call->field_bytes) {
        append_field_text(held.call, key ?: "", key_length);
        append_field_text(held.call, value ?: "", value_length);
    } else {
        count_loss(SPAN_LOST_FIELDS);
    }
    release_call(held);
}

/* By hand, since a signal's handler may call this. */
void flamefold_span_field_int(flamefold_span span, const char *key, size_t key_length,
                              int64_t value)
{
    char digits[24], *end = digits + sizeof digits, *start = end;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--start = '-';
    flamefold_span_field(span, key, key_length, start, (size_t)(end - start));
}
