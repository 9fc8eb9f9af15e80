#include "daemon/store/meta_reader.h"

#include "core/base/files.h"

#include <sys/stat.h>
#include <yaml.h>

/* A command line can take 2 MiB, and more once it is quoted. */
enum { MOST_METADATA_BYTES = 16 << 20, DEEPEST_METADATA = 16 };

/* The pending key of the document's mapping, and of a mapping within it. */
struct yaml_place {
    int depth;
    char *keys[2];
    meta_value_taker *take;
    void *context;
};

static void end_value(struct yaml_place *place)
{
    if (place->depth == 1 || place->depth == 2) {
        free(place->keys[place->depth - 1]);
        place->keys[place->depth - 1] = NULL;
    }
}

static void take_scalar(struct yaml_place *place, const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    if (place->depth != 1 && place->depth != 2)
        return;
    char **key = &place->keys[place->depth - 1];
    if (!*key) {
        *key = must_strdup(text);
        return;
    }
    bool is_null = event->data.scalar.plain_implicit && (!*text || strcmp(text, "null") == 0);
    AUTO_FREE char *inner =
        place->depth == 2 ? must_format("%.40s.%.40s", place->keys[0] ? place->keys[0] : "", *key)
                          : NULL;
    if (!is_null)
        place->take(place->context, inner ? inner : *key, text);
    end_value(place);
}

/* By events, so that aliases are never expanded. */
static bool parse(const char *text, size_t size, meta_value_taker *take, void *context)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        memory_exhausted();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    struct yaml_place place = {.take = take, .context = context};
    bool ended = false;
    for (yaml_event_t event;
         !ended && place.depth < DEEPEST_METADATA && yaml_parser_parse(&parser, &event);
         yaml_event_delete(&event)) {
        ended = event.type == YAML_STREAM_END_EVENT;
        if (event.type == YAML_SCALAR_EVENT)
            take_scalar(&place, &event);
        if (event.type == YAML_MAPPING_START_EVENT || event.type == YAML_SEQUENCE_START_EVENT)
            place.depth++;
        if (event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT) {
            end_value(&place);
            place.depth--;
            end_value(&place);
        }
        if (event.type == YAML_ALIAS_EVENT)
            end_value(&place);
    }
    yaml_parser_delete(&parser);
    free(place.keys[0]);
    free(place.keys[1]);
    return ended;
}

bool meta_read(int fd, meta_value_taker *take, void *context)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size > MOST_METADATA_BYTES)
        return false;
    size_t size = (size_t)status.st_size;
    AUTO_FREE char *text = must_alloc(size + 1);
    return fd_read_exactly(fd, text, size, 0) && parse(text, size, take, context);
}
