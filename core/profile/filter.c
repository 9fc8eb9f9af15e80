#include "core/profile/filter.h"

#include "core/base/pattern.h"
#include "core/base/units.h"
#include "core/profile/filter_stack.h"

#include <string.h>

#define SAMPLE_DROPPED UINT32_MAX

const char *pattern_filter_name(enum pattern_filter which)
{
    static const char *const names[PATTERN_FILTER_COUNT] = {"thread", "process", "focus", "ignore",
                                                            "root",   "hide",    "fold"};
    return names[which];
}

static bool has_time_range(const struct filter *filter)
{
    return filter->from || filter->to;
}

bool filter_is_set(const struct filter *filter)
{
    for (enum pattern_filter which = 0; which < PATTERN_FILTER_COUNT; which++)
        if (filter->patterns[which].count)
            return true;
    return filter->state || has_time_range(filter) || filter->fold_libraries ||
           filter->collapse_recursion || filter->no_inline || filter->merge_threads;
}

struct error *filter_check(const struct filter *filter)
{
    if (filter->to && filter->to <= filter->from)
        return error_remedy(error_new("--to %s is not after --from %s",
                                      format_duration(filter->to).text,
                                      format_duration(filter->from).text),
                            "give both as times since the start of the profile");
    for (enum pattern_filter which = 0; which < PATTERN_FILTER_COUNT; which++) {
        for (uint32_t i = 0; i < filter->patterns[which].count; i++) {
            struct pattern pattern;
            struct error *error =
                pattern_init(&pattern, filter->patterns[which].items[i], filter->regex);
            if (error)
                return error_context(error, "--%s", pattern_filter_name(which));
            pattern_deinit(&pattern);
        }
    }
    return NULL;
}

static bool keeps_state(enum state_filter filter, enum thread_state state)
{
    static const uint8_t states[] = {[KEEP_ANY_STATE] = UINT8_MAX,
                                     [KEEP_RUNNING] = 1 << STATE_RUNNING,
                                     [KEEP_WAITING] = 1 << STATE_RUNNABLE | 1 << STATE_BLOCKED,
                                     [KEEP_RUNNABLE] = 1 << STATE_RUNNABLE,
                                     [KEEP_BLOCKED] = 1 << STATE_BLOCKED};
    return states[filter] >> state & 1;
}

static bool keeps_sample(const struct filter *filter, const struct matches *matches,
                         const struct profile_sample *sample)
{
    uint8_t matched = matches->of_thread[sample->thread];
    return keeps_state(filter->state, sample->state) &&
           (!filter->patterns[FILTER_THREAD].count || matches_have(matched, FILTER_THREAD)) &&
           (!filter->patterns[FILTER_PROCESS].count || matches_have(matched, FILTER_PROCESS));
}

static bool weighs_time(const struct profile *profile)
{
    const char *unit = profile_text(profile, profile->columns[profile->weight_column].unit);
    return strcmp(unit, "nanoseconds") == 0;
}

/* Cuts a tick down to the time range, and counts its time from there. False if none is left. */
static bool clip_tick(const struct profile *profile, const struct filter *filter,
                      struct profile_tick *tick)
{
    int64_t from = filter->from ? filter->from : INT64_MIN,
            to = filter->to ? filter->to : INT64_MAX;
    if (profile->samples.items[tick->sample].state != STATE_RUNNING && weighs_time(profile)) {
        int64_t end = MIN(tick->time + tick->weight, to);
        tick->time = MAX(tick->time, from);
        if (end <= tick->time)
            return false;
        tick->weight = end - tick->time;
    } else if (tick->time < from || tick->time >= to) {
        return false;
    }
    tick->time -= filter->from;
    return true;
}

/* Each sample's weight within the time range. */
static int64_t *weigh_range(const struct profile *profile, const struct filter *filter)
{
    int64_t *weights = must_calloc(profile->samples.count, sizeof *weights);
    ARRAY_EACH (each, profile->ticks) {
        struct profile_tick tick = *each;
        if (clip_tick(profile, filter, &tick))
            weights[tick.sample] += tick.weight;
    }
    return weights;
}

static void clip_info(const struct filter *filter, struct profile_info *info)
{
    int64_t end = filter->to ? MIN(filter->to, info->duration) : info->duration;
    info->duration = MAX(end - filter->from, 0);
    int64_t *starts[] = {&info->start_unix_time, &info->start_time};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (*starts[i] && __builtin_add_overflow(*starts[i], filter->from, starts[i]))
            *starts[i] = 0;
}

/* Returns the new index of each sample, or SAMPLE_DROPPED. */
static uint32_t *copy_samples(struct stack_filter *stacks)
{
    const struct filter *filter = stacks->filter;
    const struct profile *profile = stacks->copier->from;
    struct profile *result = stacks->copier->to;
    AUTO_FREE int64_t *in_range = has_time_range(filter) ? weigh_range(profile, filter) : NULL;
    AUTO_FREE uint32_t *new_stacks = must_calloc(profile->stacks.count, sizeof *new_stacks);
    uint32_t *samples = must_calloc(profile->samples.count, sizeof *samples);
    for (uint32_t id = 0; id < profile->samples.count; id++) {
        struct profile_sample sample = profile->samples.items[id];
        samples[id] = SAMPLE_DROPPED;
        if (!keeps_sample(filter, stacks->matches, &sample) || (in_range && in_range[id] == 0))
            continue;
        if (!new_stacks[sample.stack])
            new_stacks[sample.stack] = filter_stack(stacks, sample.stack);
        if ((sample.stack = new_stacks[sample.stack]) == STACK_DROPPED)
            continue;
        sample.thread = filter->merge_threads ? 0 : copy_thread(stacks->copier, sample.thread);
        samples[id] = profile_add_sample(result, sample);
        int64_t weight = profile_weight(profile, id);
        for (uint32_t i = 0; i < profile->column_count; i++) {
            int64_t value = profile_values(profile, id)[i];
            profile_values(result, samples[id])[i] +=
                in_range ? weight_share(value, MIN(in_range[id], weight), weight) : value;
        }
    }
    return samples;
}

static void copy_ticks(const struct profile *profile, const struct filter *filter,
                       const uint32_t *samples, struct profile *result)
{
    ARRAY_EACH (each, profile->ticks) {
        struct profile_tick tick = *each;
        if (samples[tick.sample] == SAMPLE_DROPPED ||
            (has_time_range(filter) && !clip_tick(profile, filter, &tick)))
            continue;
        tick.sample = samples[tick.sample];
        ARRAY_PUSH(result->ticks, tick);
    }
}

/* Frees the error. */
static void warn(const struct filter *filter, struct error *error)
{
    AUTO_FREE char *message = must_format("%s; %s", error->message, error->remedy);
    if (filter->warn)
        filter->warn(message);
    error_free(error);
}

static struct error *empty_result_error(const struct profile *profile, const struct filter *filter)
{
    bool has_state = false;
    ARRAY_EACH (sample, profile->samples)
        has_state |= keeps_state(filter->state, sample->state);
    if (!has_state)
        return error_remedy(error_new("--state matches no sample"), "%s",
                            filter->state == KEEP_RUNNING
                                ? "every sample is of a waiting thread: try --state waiting"
                                : "waits are in runs that were recorded with --clock wall");
    if (has_time_range(filter) && filter->from >= profile->info.duration)
        return error_remedy(
            error_new("--from %s is past the end", format_duration(filter->from).text),
            "the profile lasts %s", format_duration(profile->info.duration).text);
    return error_remedy(error_new("no sample passes the filters"), "leave one out, or widen it");
}

/* Why --fold-libraries has not done what was meant, or NULL. */
static struct error *doubt_libraries(const struct stack_filter *stacks)
{
    const struct profile *profile = stacks->copier->from;
    bool has_paths = false, has_own_code = false;
    for (uint32_t i = 1; i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        has_paths |= function->module || function->file;
        has_own_code |= origin_is_users(&stacks->matches->origins, i) &&
                        (function->module || !function->unnamed);
    }
    if (!has_paths)
        return error_remedy(error_new("--fold-libraries cannot tell dependencies from your own "
                                      "code in an input without paths"),
                            "give the run itself, or name them with --fold");
    if (!has_own_code)
        return error_remedy(
            error_new("--fold-libraries finds no code of your own, so it folds the program too"),
            "name the libraries with --fold");
    if (!stacks->has_folded_library)
        return error_remedy(error_new("--fold-libraries finds nothing to fold"),
                            "name a module or crate with --fold");
    return NULL;
}

/* Tells of what did not match, and returns the cause of an empty result. */
static struct error *report(struct matches *matches, const struct stack_filter *stacks)
{
    const struct filter *filter = stacks->filter;
    const struct profile *profile = stacks->copier->from;
    struct error *cause = NULL;
    ARRAY_EACH (miss, matches->misses) {
        if (miss->leaves_nothing && !cause)
            cause = miss->error;
        else
            warn(filter, miss->error);
    }
    matches->misses.count = 0;
    if (!cause && stacks->copier->to->samples.count == 0)
        cause = empty_result_error(profile, filter);
    struct error *doubt = !cause && filter->fold_libraries ? doubt_libraries(stacks) : NULL;
    if (doubt)
        warn(filter, doubt);
    if (!cause && filter->merge_threads && profile->threads.count == 1)
        warn(filter, error_remedy(error_new("--merge-threads finds no threads in this input"),
                                  "if a stack's first frame is one, use --hide"));
    if (!cause || !filter->allow_empty)
        return cause;
    warn(filter, cause);
    return NULL;
}

struct error *profile_filter(const struct profile *profile, const struct filter *filter,
                             struct profile **out)
{
    bool has_samples = profile->samples.count > 0;
    TRY(filter_check(filter));
    if (has_time_range(filter) && has_samples && (!profile->ticks.count || !profile->info.duration))
        return error_remedy(error_new("--from and --to need the time of each sample, which this "
                                      "input does not have"),
                            "give a run of flamefold's, or the text of perf script");
    __attribute__((cleanup(matches_deinit))) struct matches matches;
    TRY(matches_init(&matches, profile, filter));

    struct profile *result = profile_create_like(profile);
    __attribute__((cleanup(copier_deinit))) struct profile_copier copier;
    copier_init(&copier, profile, result);
    copy_notes(&copier);
    clip_info(filter, &result->info);
    __attribute__((cleanup(stack_filter_deinit))) struct stack_filter stacks = {
        .filter = filter, .matches = &matches, .copier = &copier};
    AUTO_FREE uint32_t *samples = copy_samples(&stacks);
    copy_ticks(profile, filter, samples, result);
    if (!has_time_range(filter) && !filter->patterns[FILTER_THREAD].count &&
        !filter->patterns[FILTER_PROCESS].count)
        copy_spans(&copier, 0);

    struct error *error = has_samples ? report(&matches, &stacks) : NULL;
    if (error)
        profile_free(result);
    else
        *out = result;
    return error;
}
