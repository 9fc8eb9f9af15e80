/* Named spans: exact timings for the operations that you name. For C99, C++11 and later.
 *
 *     FLAMEFOLD_SCOPE("parse");                    until the end of the block
 *
 *     flamefold_span span = flamefold_begin("load");
 *     flamefold_add_bytes(span, size);
 *     flamefold_end(span);
 *
 * Spans are off until flamefold_enable(), FLAMEFOLD_SPANS=FILE or `flamefold record` turns them on.
 * Define FLAMEFOLD_DISABLE to compile them out: arguments are not evaluated, and nothing is linked.
 *
 * Any thread may call anything. Texts are copied, and errno is left alone. Times are nanoseconds
 * on CLOCK_MONOTONIC. The manual is docs/spans.md. */
#ifndef FLAMEFOLD_H
#define FLAMEFOLD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It grows when something is added. What is here changes only with the library's soname. */
#define FLAMEFOLD_ABI_VERSION 1

/* An open span, or 0 for one that is not being timed, with which every function does nothing. */
typedef uint64_t flamefold_span;
/* As a parent: the innermost span that is open on this thread. */
#define FLAMEFOLD_CURRENT UINT64_MAX

/* Figures that are read and reset apart from the others. Plain spans are in group 0. */
typedef uint32_t flamefold_group;

typedef struct flamefold_figures {
    char name[240];
    int64_t count, total_ns, min_ns, max_ns; /* of the calls that finished: exact */
    int64_t self_ns;                         /* the total, less the time in nested spans */
    int64_t p50_ns, p90_ns, p99_ns;          /* within 1/64 */
    int64_t items, bytes;
    int64_t unclosed; /* left open when their thread, or the span around them, ended */
} flamefold_figures;

/* Since the process began; the events, since the last reset. */
typedef struct flamefold_losses {
    int64_t spans;      /* not counted, being past a limit */
    int64_t events;     /* counted, but not kept singly for FLAMEFOLD_SPANS */
    int64_t fields;     /* fields and metadata for which there was no room */
    int64_t stray_ends; /* ends of what was not open on that thread */
} flamefold_losses;

typedef struct flamefold_stopwatch {
    int64_t start_ns;
} flamefold_stopwatch;

#define FLAMEFOLD_JOIN_(a, b) a##b
#define FLAMEFOLD_NAME_(number) FLAMEFOLD_JOIN_(flamefold_scope_, number)
/* A span until the end of the block, however that is left. */
#define FLAMEFOLD_SCOPE(name) FLAMEFOLD_SCOPE_AS(FLAMEFOLD_NAME_(__COUNTER__), name)

#ifndef FLAMEFOLD_DISABLE

/* The same, declaring a flamefold_span for fields and counts. */
#define FLAMEFOLD_SCOPE_AS(variable, name)                                                         \
    __attribute__((cleanup(flamefold_end_scope_), unused)) const flamefold_span variable =         \
        flamefold_begin(name)

#pragma GCC visibility push(default)

/* Switches. Disabling holds even under a recorder. A span that is open still counts at its end. */
void flamefold_enable(void);
void flamefold_disable(void);
/* Times only the names that begin with one of these, such as "db.,http.,-db.ping". The longest
 * match decides, and '-' leaves out. NULL or "" selects all. Fails if there is no room for it. */
bool flamefold_select(const char *prefixes);
/* Clears group 0's figures, and the events kept for FLAMEFOLD_SPANS. A recording keeps its own. */
void flamefold_reset(void);

/* Describes the run, whether spans are on or not. A later value replaces an earlier one. */
void flamefold_set_metadata(const char *key, const char *value);

/* The figures of one name, wherever it was nested. Without any, they are zero and it fails. */
bool flamefold_get(const char *name, flamefold_figures *figures);
/* Those of each name with this prefix, the largest total first. Returns how many there are, which
 * may be more than were stored. */
size_t flamefold_list(const char *prefix, flamefold_figures *figures, size_t capacity);
/* The same as a table. */
void flamefold_print(FILE *stream, const char *prefix);
/* Writes now what FLAMEFOLD_SPANS writes at exit. Returns 0, or an errno value. */
int flamefold_save(const char *path);
void flamefold_get_losses(flamefold_losses *losses);

/* A slice is a stretch for which this thread runs an async span. Spans begun in it nest in that. */
void flamefold_enter(flamefold_span span);
void flamefold_exit(flamefold_span span);

/* What the inline functions below call, and bindings call directly. Texts have a length and need no
 * final zero. Each checks for itself whether spans are on. */
uint32_t flamefold_abi_version(void);
int64_t flamefold_clock(void);
bool flamefold_group_is_enabled(flamefold_group group);
flamefold_span flamefold_span_begin(flamefold_group group, const char *name, size_t length);
flamefold_span flamefold_span_begin_async(flamefold_group group, const char *name, size_t length,
                                          flamefold_span parent);
/* Returns the duration, or -1 if it was not open. */
int64_t flamefold_span_end(flamefold_span span);
void flamefold_span_count(flamefold_span span, int64_t items, int64_t bytes);
void flamefold_span_field(flamefold_span span, const char *key, size_t key_length,
                          const char *value, size_t value_length);
void flamefold_span_field_int(flamefold_span span, const char *key, size_t key_length,
                              int64_t value);
void flamefold_span_add(flamefold_group group, const char *name, size_t length, int64_t duration_ns,
                        int64_t items, int64_t bytes);

/* A new group is empty, and is on unless flamefold_disable() was called. A recording and a saved
 * file hold all groups. Returns 0 if 1,023 are open. */
flamefold_group flamefold_group_open(void);
void flamefold_group_close(flamefold_group group);
void flamefold_group_reset(flamefold_group group);
bool flamefold_group_get(flamefold_group group, const char *name, flamefold_figures *figures);
size_t flamefold_group_list(flamefold_group group, const char *prefix, flamefold_figures *figures,
                            size_t capacity);
/* The table, as snprintf would store it. Returns its whole length. */
size_t flamefold_group_format(flamefold_group group, const char *prefix, char *text, size_t size);
/* For a process that is about to call _exit: saves what FLAMEFOLD_SPANS asks for, if anything. */
void flamefold_save_as_at_exit(void);
/* Says that an async span has run on this thread, without a break, since it began. */
void flamefold_ran_here(flamefold_span span);

/* Points to a word that is not 0 while spans are on. Read both atomically. */
extern const uint32_t *flamefold_switch;

#pragma GCC visibility pop

static inline bool flamefold_is_enabled(void)
{
    const uint32_t *word = __atomic_load_n(&flamefold_switch, __ATOMIC_ACQUIRE);
    return __builtin_expect(__atomic_load_n(word, __ATOMIC_RELAXED) != 0, 0);
}

static inline size_t flamefold_length_(const char *text)
{
    return text ? __builtin_strlen(text) : 0;
}

/* Spans of one thread nest, and end on that thread. Ending one leaves those in it unclosed. */
static inline flamefold_span flamefold_begin(const char *name)
{
    return flamefold_is_enabled() ? flamefold_span_begin(0, name, flamefold_length_(name)) : 0;
}

/* One that may overlap others, and end on any thread. Its parent may be 0 or FLAMEFOLD_CURRENT. */
static inline flamefold_span flamefold_begin_async(const char *name, flamefold_span parent)
{
    return flamefold_is_enabled()
               ? flamefold_span_begin_async(0, name, flamefold_length_(name), parent)
               : 0;
}

static inline void flamefold_end(flamefold_span span)
{
    if (__builtin_expect(span != 0, 0))
        flamefold_span_end(span);
}

static inline void flamefold_end_scope_(const flamefold_span *span)
{
    flamefold_end(*span);
}

/* What the span got through, from which come items and bytes a second. */
static inline void flamefold_add_items(flamefold_span span, int64_t items)
{
    if (span)
        flamefold_span_count(span, items, 0);
}

static inline void flamefold_add_bytes(flamefold_span span, int64_t bytes)
{
    if (span)
        flamefold_span_count(span, 0, bytes);
}

/* Fields describe a single call, and show with it in timelines and exports. */
static inline void flamefold_field(flamefold_span span, const char *key, const char *value)
{
    if (span)
        flamefold_span_field(span, key, flamefold_length_(key), value, flamefold_length_(value));
}

static inline void flamefold_field_int(flamefold_span span, const char *key, int64_t value)
{
    if (span)
        flamefold_span_field_int(span, key, flamefold_length_(key), value);
}

/* A call that was measured elsewhere. It counts as having just ended, in the current span. */
static inline void flamefold_add_timing(const char *name, int64_t duration_ns)
{
    if (flamefold_is_enabled())
        flamefold_span_add(0, name, flamefold_length_(name), duration_ns, 0, 0);
}

#else /* FLAMEFOLD_DISABLE */

static inline int64_t flamefold_clear_(void *bytes, size_t size)
{
    if (bytes)
        __builtin_memset(bytes, 0, size);
    return 0;
}

/* The argument counts as used, but is not evaluated. */
#define FLAMEFOLD_SKIP_(argument)                                                                  \
    __extension__({                                                                                \
        if (0)                                                                                     \
            (void)(argument);                                                                      \
    })
#define FLAMEFOLD_SKIP_2_(a, b)                                                                    \
    __extension__({                                                                                \
        FLAMEFOLD_SKIP_(a);                                                                        \
        FLAMEFOLD_SKIP_(b);                                                                        \
    })
#define FLAMEFOLD_SKIP_3_(a, b, c)                                                                 \
    __extension__({                                                                                \
        FLAMEFOLD_SKIP_2_(a, b);                                                                   \
        FLAMEFOLD_SKIP_(c);                                                                        \
    })
#define FLAMEFOLD_GIVE_(type, skipped, value)                                                      \
    __extension__({                                                                                \
        skipped;                                                                                   \
        (type)(value);                                                                             \
    })

#define FLAMEFOLD_SCOPE_AS(variable, name)                                                         \
    __attribute__((unused)) const flamefold_span variable = flamefold_begin(name)
#define flamefold_enable() ((void)0)
#define flamefold_disable() ((void)0)
#define flamefold_is_enabled() false
#define flamefold_select(prefixes) FLAMEFOLD_GIVE_(bool, FLAMEFOLD_SKIP_(prefixes), true)
#define flamefold_reset() ((void)0)
#define flamefold_set_metadata(key, value) FLAMEFOLD_SKIP_2_(key, value)
#define flamefold_get(name, figures)                                                               \
    FLAMEFOLD_GIVE_(bool, FLAMEFOLD_SKIP_(name),                                                   \
                    flamefold_clear_(figures, sizeof(flamefold_figures)))
#define flamefold_list(prefix, figures, capacity)                                                  \
    FLAMEFOLD_GIVE_(size_t, FLAMEFOLD_SKIP_3_(prefix, figures, capacity), 0)
#define flamefold_print(stream, prefix) FLAMEFOLD_SKIP_2_(stream, prefix)
#define flamefold_save(path) FLAMEFOLD_GIVE_(int, FLAMEFOLD_SKIP_(path), 0)
#define flamefold_get_losses(losses) ((void)flamefold_clear_(losses, sizeof(flamefold_losses)))
#define flamefold_enter(span) FLAMEFOLD_SKIP_(span)
#define flamefold_exit(span) FLAMEFOLD_SKIP_(span)
#define flamefold_begin(name) FLAMEFOLD_GIVE_(flamefold_span, FLAMEFOLD_SKIP_(name), 0)
#define flamefold_begin_async(name, parent)                                                        \
    FLAMEFOLD_GIVE_(flamefold_span, FLAMEFOLD_SKIP_2_(name, parent), 0)
#define flamefold_end(span) FLAMEFOLD_SKIP_(span)
#define flamefold_add_items(span, items) FLAMEFOLD_SKIP_2_(span, items)
#define flamefold_add_bytes(span, bytes) FLAMEFOLD_SKIP_2_(span, bytes)
#define flamefold_field(span, key, value) FLAMEFOLD_SKIP_3_(span, key, value)
#define flamefold_field_int(span, key, value) FLAMEFOLD_SKIP_3_(span, key, value)
#define flamefold_add_timing(name, duration_ns) FLAMEFOLD_SKIP_2_(name, duration_ns)

/* Strict ISO C hides the clock, which the stopwatch still needs. */
#ifndef CLOCK_MONOTONIC
struct timespec;
int clock_gettime(int, struct timespec *);
#endif

static inline int64_t flamefold_clock(void)
{
#ifdef CLOCK_MONOTONIC
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
#else
    struct {
        long tv_sec, tv_nsec;
    } now;
    clock_gettime(1, (struct timespec *)(void *)&now);
#endif
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

#endif /* FLAMEFOLD_DISABLE */

/* A stopwatch records nothing, and runs even where spans are off or compiled out. */
static inline flamefold_stopwatch flamefold_stopwatch_start(void)
{
    flamefold_stopwatch watch = {flamefold_clock()};
    return watch;
}

static inline int64_t flamefold_stopwatch_ns(const flamefold_stopwatch *watch)
{
    return flamefold_clock() - watch->start_ns;
}

/* Returns the time so far, and starts again. */
static inline int64_t flamefold_stopwatch_lap(flamefold_stopwatch *watch)
{
    int64_t lap = flamefold_stopwatch_ns(watch);
    watch->start_ns += lap;
    return lap;
}

#ifdef __cplusplus
}
#endif

#endif
