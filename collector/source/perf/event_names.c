#include "collector/source/perf/event_names.h"

#include "core/base/spelling.h"
#include "core/base/text.h"

/* It brings its own copy of the kernel's perf_event.h, which is why no attr leaves this file. */
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <strings.h>

enum { MOST_SUGGESTED = 3 };

#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define READ_MISSES(id)                                                                            \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##id | PERF_COUNT_HW_CACHE_OP_READ << 8 |              \
                            PERF_COUNT_HW_CACHE_RESULT_MISS << 16

static const struct {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
    const char *description;
} usual[] = {
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "CPU time; the default"},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "CPU time, by the task's own clock"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "page faults: where memory is first touched"},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "page faults that needed no disk"},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "page faults that waited for a disk"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "times that a thread left its CPU"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "moves to another CPU"},
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "processor cycles"},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "cycles at the nominal frequency"},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "instructions retired"},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "accesses to the last-level cache"},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "misses of the last-level cache"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "branches retired"},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "mispredicted branches"},
    {"stalled-cycles-frontend", NULL, HARDWARE(STALLED_CYCLES_FRONTEND),
     "cycles with nothing to issue"},
    {"stalled-cycles-backend", NULL, HARDWARE(STALLED_CYCLES_BACKEND),
     "cycles with nothing to retire"},
    {"L1-dcache-load-misses", NULL, READ_MISSES(L1D), "loads that missed the first-level cache"},
    {"L1-icache-load-misses", NULL, READ_MISSES(L1I), "misses of the instruction cache"},
    {"LLC-load-misses", NULL, READ_MISSES(LL), "loads that missed the last-level cache"},
    {"dTLB-load-misses", NULL, READ_MISSES(DTLB), "loads that missed the TLB"},
    {"iTLB-load-misses", NULL, READ_MISSES(ITLB), "instruction fetches that missed the TLB"},
};

static bool find_usual(const char *name, struct event_code *out)
{
    const char *modes = strchrnul(name, ':');
    AUTO_FREE char *bare = must_strndup(name, (size_t)(modes - name));
    modes += *modes == ':';
    if (modes[strspn(modes, "ukp")] != '\0')
        return false;
    bool user = strchr(modes, 'u'), kernel = strchr(modes, 'k');
    *out = (struct event_code){.user = user || !kernel, .kernel = kernel || !user};
    for (; *modes; modes++)
        out->precise += *modes == 'p' && out->precise < 3;
    /* Intel's precise sampling is refused unless it leaves out virtual machines' guests. */
    out->without_guest = out->precise > 0;

    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        if (strcasecmp(bare, usual[i].name) == 0 ||
            (usual[i].alias && strcasecmp(bare, usual[i].alias) == 0)) {
            out->type = usual[i].type;
            out->config = usual[i].config;
            return true;
        }
    }
    if (bare[0] != 'r' || !bare[1] || bare[1 + strspn(bare + 1, "0123456789abcdefABCDEF")])
        return false;
    out->type = PERF_TYPE_RAW;
    out->config = strtoull(bare + 1, NULL, 16);
    return true;
}

static void visit_pmu(pfm_pmu_t id, void (*visit)(const struct known_event *, void *),
                      void *context)
{
    pfm_pmu_info_t pmu = {.size = sizeof pmu};
    /* Only a core PMU can tell which thread caused an event. */
    if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
        pmu.type != PFM_PMU_TYPE_CORE)
        return;
    for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index)) {
        pfm_event_info_t event = {.size = sizeof event};
        if (pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
            continue;
        bool has_masks = false;
        for (int i = 0; i < event.nattrs; i++) {
            pfm_event_attr_info_t mask = {.size = sizeof mask};
            if (pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
                mask.type != PFM_ATTR_UMASK)
                continue;
            AUTO_FREE char *name = must_format("%s:%s", event.name, mask.name);
            visit(&(struct known_event){name, mask.desc, pmu.name}, context);
            has_masks = true;
        }
        if (!has_masks)
            visit(&(struct known_event){event.name, event.desc, pmu.name}, context);
    }
}

void event_names_visit(void (*visit)(const struct known_event *event, void *context), void *context)
{
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        visit(&(struct known_event){usual[i].name, usual[i].description,
                                    usual[i].type == PERF_TYPE_SOFTWARE ? "software" : "hardware"},
              context);
    if (pfm_initialize() == PFM_SUCCESS)
        for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++)
            visit_pmu((pfm_pmu_t)id, visit, context);
}

struct suggestions {
    const char *typed;
    struct {
        char name[96];
        size_t distance;
    } best[MOST_SUGGESTED + 1];
    size_t count;
};

static void consider(const struct known_event *event, void *context)
{
    struct suggestions *found = context;
    struct nearest_word nearest = {.typed = found->typed};
    nearest_word_consider(&nearest, event->name);
    bool is_part = strlen(found->typed) >= 4 && strcasestr(event->name, found->typed);
    if (!nearest.word && !is_part)
        return;
    size_t distance = nearest.word ? nearest.distance : 2, at = found->count;
    for (; at > 0 && found->best[at - 1].distance > distance; at--)
        found->best[at] = found->best[at - 1];
    snprintf(found->best[at].name, sizeof found->best[at].name, "%s", event->name);
    found->best[at].distance = distance;
    found->count = MIN(found->count + 1, MOST_SUGGESTED);
}

static struct error *unknown_event(const char *name, int code)
{
    struct error *error =
        code == PFM_ERR_NOTFOUND || code == PFM_ERR_NOTSUPP || code == PFM_ERR_NOINIT
            ? error_new("there is no event '%s'", name)
            : error_new("cannot use the event '%s': %s", name, pfm_strerror(code));
    struct suggestions found = {.typed = name};
    event_names_visit(consider, &found);
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < found.count; i++)
        buffer_format(&names, "%s%s%s", i == 0 ? "did you mean " : " or ", found.best[i].name,
                      i + 1 == found.count ? "?\n" : "");
    return error_remedy(error, "%s'flamefold events' lists them", buffer_text(&names));
}

struct error *event_code_find(const char *name, struct event_code *out)
{
    if (strchr(name, ','))
        return error_remedy(error_new("'%s' names several events", name),
                            "a profile is of one event: record once for each");
    if (find_usual(name, out))
        return NULL;
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t argument = {.attr = &attr, .size = sizeof argument};
    int code = pfm_initialize();
    if (code == PFM_SUCCESS)
        code = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &argument);
    if (code != PFM_SUCCESS)
        return unknown_event(name, code);
    *out = (struct event_code){.type = attr.type,
                               .config = attr.config,
                               .config1 = attr.config1,
                               .config2 = attr.config2,
                               .user = !attr.exclude_user,
                               .kernel = !attr.exclude_kernel,
                               .without_guest = attr.exclude_guest,
                               .without_host = attr.exclude_host};
    return NULL;
}
