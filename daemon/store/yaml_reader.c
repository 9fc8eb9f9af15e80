#include "daemon/store/yaml_reader.h"

#include "core/base/array.h"
#include "core/base/files.h"
#include "core/base/intern.h"
#include "core/base/lines.h"
#include "core/base/map.h"
#include "core/base/spelling.h"
#include "core/base/text.h"
#include "core/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <yaml.h>

#define WRONG_FILE "check that it is the file that you meant"

#define MERGE_KEY "<<"
enum { WIDEST_TAB = 8, LONGEST_KEY = 1024 };

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *path;
    struct buffer text;
    struct arena *arena;
    struct string_table names; /* of keys and anchors */
    struct map anchors;        /* name -> value */
    struct map keys;           /* (mapping's number, name) -> line */
    uint32_t value_count;
};

static struct error *blame_line(const char *path, size_t line, struct error *error)
{
    return error_context(error, "%s:%zu", path, line);
}

static struct error *blame_event(const struct reader *reader, struct error *error)
{
    return blame_line(reader->path, reader->event.start_mark.line + 1, error);
}

static struct error *syntax_error(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        memory_exhausted();
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < MIN(parser->problem_offset, reader->text.size); i++)
            line += reader->text.data[i] == '\n';
        return error_remedy(blame_line(reader->path, line, error_new("%s", parser->problem)),
                            "save the file as plain text in UTF-8");
    }
    struct error *error = parser->context
                              ? error_new("%s (%s that begins on line %zu)", parser->problem,
                                          parser->context, parser->context_mark.line + 1)
                              : error_new("%s", parser->problem);
    return error_remedy(blame_line(reader->path, parser->problem_mark.line + 1, error),
                        "this is not valid YAML: check the indentation, put a space after each "
                        "colon, and quote text that has signs such as : # * > [ {");
}

static struct error *advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? NULL : syntax_error(reader);
}

static uint32_t name_number(struct reader *reader, const void *name)
{
    return string_table_add(&reader->names, name, strlen(name));
}

static struct error *new_value(struct reader *reader, struct yaml_value *parent, uint32_t depth,
                               struct yaml_value **out)
{
    *out = arena_alloc(reader->arena, sizeof **out);
    **out = (struct yaml_value){.path = reader->path,
                                .line = (uint32_t)reader->event.start_mark.line + 1,
                                .parent = parent};
    if (depth > YAML_MOST_DEPTH)
        return blame_event(
            reader,
            error_remedy(error_new("it is nested deeper than the limit of %d", YAML_MOST_DEPTH),
                         WRONG_FILE));
    if (++reader->value_count > YAML_MOST_VALUES)
        return blame_event(
            reader, error_remedy(error_new("with its aliases expanded, it has more values than "
                                           "the limit of %s",
                                           format_count(YAML_MOST_VALUES).text),
                                 "use fewer aliases"));
    return NULL;
}

static struct error *copy_contents(struct reader *reader, struct yaml_value *to,
                                   const struct yaml_value *from, uint32_t depth)
{
    to->kind = from->kind;
    to->text = from->text;
    struct yaml_value **end = &to->first;
    YAML_EACH (item, from) {
        TRY(new_value(reader, to, depth + 1, end));
        (*end)->key = item->key;
        (*end)->line = item->line;
        TRY(copy_contents(reader, *end, item, depth + 1));
        end = &(*end)->next;
    }
    return NULL;
}

static bool is_any_of(const char *text, const char *const *words)
{
    while (*words && strcasecmp(text, *words) != 0)
        words++;
    return *words;
}

static struct error *take_scalar(struct reader *reader, const char **text)
{
    const char *bytes = (const char *)reader->event.data.scalar.value;
    *text = arena_strndup(reader->arena, bytes, reader->event.data.scalar.length);
    if (strlen(bytes) != reader->event.data.scalar.length)
        return blame_event(reader, error_new("text may not hold a NUL character"));
    return NULL;
}

/* The line on which this mapping has the key, which is 0 until the caller sets it. */
static uint64_t *key_line(struct reader *reader, uint32_t mapping_number, const char *key)
{
    return &map_put(&reader->keys, (uint64_t)mapping_number << 32 | name_number(reader, key))
                ->number;
}

/* Appends the entries of `from` whose keys the mapping lacks, and moves *end past them. */
static struct error *merge(struct reader *reader, struct yaml_value *mapping, uint32_t number,
                           const struct yaml_value *from, struct yaml_value ***end)
{
    if (from->kind == YAML_IS_LIST) {
        YAML_EACH (item, from)
            TRY(merge(reader, mapping, number, item, end));
        return NULL;
    }
    TRY(yaml_expect(from, YAML_IS_MAPPING));
    for (struct yaml_value *entry = from->first, *next; entry; entry = next) {
        next = entry->next;
        uint64_t *line = key_line(reader, number, entry->key);
        if (*line)
            continue;
        *line = entry->line;
        TRY(new_value(reader, mapping, 0, *end));
        (**end)->key = entry->key;
        (**end)->line = entry->line;
        TRY(copy_contents(reader, **end, entry, 0));
        *end = &(**end)->next;
    }
    return NULL;
}

static struct error *read_value(struct reader *reader, struct yaml_value *value, uint32_t depth);

static struct error *read_mapping(struct reader *reader, struct yaml_value *mapping, uint32_t depth)
{
    uint32_t number = reader->value_count;
    struct yaml_value **end = &mapping->first, *merged = NULL;
    mapping->kind = YAML_IS_MAPPING;
    for (;;) {
        TRY(advance(reader));
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return merged ? merge(reader, mapping, number, merged, &end) : NULL;
        if (reader->event.type != YAML_SCALAR_EVENT ||
            reader->event.data.scalar.length > LONGEST_KEY)
            return blame_event(reader,
                               error_new("a key must be text, of at most %d bytes", LONGEST_KEY));
        struct yaml_value *entry;
        TRY(new_value(reader, mapping, depth + 1, &entry));
        TRY(take_scalar(reader, &entry->key));
        uint64_t *line = key_line(reader, number, entry->key);
        if (*line)
            return yaml_blame(
                entry, error_remedy(error_new("this key is also on line %u", (uint32_t)*line),
                                    "keep one of the two"));
        *line = entry->line;
        TRY(advance(reader));
        TRY(read_value(reader, entry, depth + 1));
        if (strcmp(entry->key, MERGE_KEY) == 0) {
            merged = entry;
        } else {
            *end = entry;
            end = &entry->next;
        }
    }
}

static struct error *read_list(struct reader *reader, struct yaml_value *list, uint32_t depth)
{
    list->kind = YAML_IS_LIST;
    for (struct yaml_value **end = &list->first;; end = &(*end)->next) {
        TRY(advance(reader));
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return NULL;
        TRY(new_value(reader, list, depth + 1, end));
        TRY(read_value(reader, *end, depth + 1));
    }
}

static struct error *read_scalar(struct reader *reader, struct yaml_value *value)
{
    const char *text;
    TRY(take_scalar(reader, &text));
    if (!reader->event.data.scalar.plain_implicit ||
        !is_any_of(text, (const char *[]){"", "~", "null", NULL})) {
        value->kind = YAML_IS_TEXT;
        value->text = text;
    }
    return NULL;
}

static struct error *read_alias(struct reader *reader, struct yaml_value *value, uint32_t depth)
{
    const yaml_char_t *name = reader->event.data.alias.anchor;
    const struct yaml_value *original = map_pointer(&reader->anchors, name_number(reader, name));
    if (!original)
        return yaml_blame(value, error_remedy(error_new("no anchor &%s is complete before this "
                                                        "alias",
                                                        name),
                                              "quote text that begins with *"));
    return copy_contents(reader, value, original, depth);
}

/* The current event is the value's first. */
static struct error *read_value(struct reader *reader, struct yaml_value *value, uint32_t depth)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, value, depth);
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_list = event->type == YAML_SEQUENCE_START_EVENT;
    const yaml_char_t *anchor = is_scalar ? event->data.scalar.anchor
                                : is_list ? event->data.sequence_start.anchor
                                          : event->data.mapping_start.anchor;
    int64_t name = anchor ? (int64_t)name_number(reader, anchor) : -1;
    TRY(is_scalar ? read_scalar(reader, value)
        : is_list ? read_list(reader, value, depth)
                  : read_mapping(reader, value, depth));
    /* Only now, so that no value can contain itself. */
    if (name >= 0)
        map_put(&reader->anchors, (uint64_t)name)->pointer = value;
    return NULL;
}

static struct error *read_documents(struct reader *reader, struct yaml_value **root)
{
    TRY(new_value(reader, NULL, 0, root));
    for (;;) {
        TRY(advance(reader));
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return NULL;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct yaml_value *document;
        TRY(advance(reader));
        TRY(new_value(reader, NULL, 0, &document));
        TRY(read_value(reader, document, 0));
        if (document->kind == YAML_IS_EMPTY)
            continue;
        if ((*root)->kind != YAML_IS_EMPTY)
            return yaml_blame(document, error_remedy(error_new("a second document begins here"),
                                                     "remove the --- above it"));
        *root = document;
    }
}

/* With a tab_width that is not 0, the tabs that indent become spaces. */
static void copy_text(struct buffer *out, const struct buffer *text, size_t tab_width)
{
    size_t column = 0;
    bool indenting = true;
    buffer_grow(out, text->size + 1);
    for (const char *c = text->data; c < text->data + text->size; c++) {
        bool expands = indenting && *c == '\t' && tab_width;
        do
            buffer_add_byte(out, expands ? ' ' : (uint8_t)*c);
        while (++column && expands && column % tab_width);
        indenting = *c == '\n' || (indenting && is_blank(*c));
        column = *c == '\n' ? 0 : column;
    }
}

static struct error *parse(struct yaml_file *file, const char *path, const struct buffer *text,
                           size_t tab_width)
{
    struct reader reader = {.arena = &file->arena};
    arena_deinit(&file->arena);
    reader.path = arena_strndup(&file->arena, path, strlen(path));
    copy_text(&reader.text, text, tab_width);
    string_table_init(&reader.names);
    if (!yaml_parser_initialize(&reader.parser))
        memory_exhausted();
    yaml_parser_set_input_string(&reader.parser, (yaml_char_t *)reader.text.data, reader.text.size);
    struct error *error = read_documents(&reader, &file->root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    string_table_deinit(&reader.names);
    map_deinit(&reader.anchors);
    map_deinit(&reader.keys);
    buffer_deinit(&reader.text);
    return error;
}

struct indentation {
    bool has_tabs;
    size_t most_spaces; /* in a row */
};

static void note_indentation(struct indentation *indentation, struct slice line)
{
    struct slice rest = slice_trim(line);
    size_t spaces = 0;
    for (const char *c = line.start; c < rest.start; c++) {
        indentation->has_tabs |= *c == '\t';
        spaces = *c == ' ' && !slice_starts_with(rest, "#") ? spaces + 1 : 0;
        indentation->most_spaces = MAX(indentation->most_spaces, spaces);
    }
}

static struct error *read_text(struct input *input, struct buffer *text,
                               struct indentation *indentation)
{
    struct cursor bytes;
    TRY(input_peek(input, YAML_MOST_BYTES + 1, &bytes));
    if (bytes.left > YAML_MOST_BYTES)
        return error_remedy(
            error_new("it is larger than the limit of %s", format_bytes(YAML_MOST_BYTES).text),
            WRONG_FILE);
    struct lines lines;
    struct error *error = lines_init(&lines, input);
    buffer_grow(text, bytes.left + 1);
    for (struct slice line; !error && !(error = lines_next(&lines, &line)) && line.start;) {
        note_indentation(indentation, line);
        buffer_add(text, line.start, slice_length(line));
        buffer_add_byte(text, '\n');
    }
    lines_deinit(&lines);
    return error;
}

struct error *yaml_file_read(struct yaml_file *file, const char *path)
{
    *file = (struct yaml_file){0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_system(errno, "cannot read %s", path);
    AUTO_BUFFER struct buffer text = {0};
    struct indentation indentation = {0};
    struct input *input = input_create(fd);
    struct error *error = read_text(input, &text, &indentation);
    input_free(input);
    if (error)
        return error_context(error, "cannot read %s", path);
    error = parse(file, path, &text, 0);
    /* YAML forbids indenting by tabs. An editor's tab is wider than any spaces that it left. */
    struct error *with_spaces = NULL;
    for (size_t width = 2; error && indentation.has_tabs && width <= WIDEST_TAB; width *= 2) {
        if (width <= indentation.most_spaces)
            continue;
        struct error *again = parse(file, path, &text, width);
        with_spaces = error_first(with_spaces, again);
        if (!again) {
            error_free(error_first(error, with_spaces));
            return NULL;
        }
    }
    error = error_first(with_spaces, error);
    if (error && indentation.has_tabs && indentation.most_spaces > 0)
        return error_remedy(error,
                            "the file is indented with both tabs and spaces; use only spaces");
    return error;
}

void yaml_file_deinit(struct yaml_file *file)
{
    arena_deinit(&file->arena);
    file->root = NULL;
}

const struct yaml_value *yaml_find(const struct yaml_value *mapping, const char *key)
{
    YAML_EACH (entry, mapping)
        if (entry->key && strcmp(entry->key, key) == 0)
            return entry;
    return NULL;
}

static void add_keys(struct buffer *out, const struct yaml_value *value)
{
    if (value->parent)
        add_keys(out, value->parent);
    if (value->key)
        buffer_format(out, "%s%s", out->size ? "." : "", value->key);
}

struct error *yaml_blame(const struct yaml_value *value, struct error *error)
{
    if (!error)
        return NULL;
    AUTO_BUFFER struct buffer keys = {0};
    add_keys(&keys, value);
    if (keys.size)
        error = error_context(error, "%s", buffer_text(&keys));
    return blame_line(value->path, value->line, error);
}

struct error *yaml_expect(const struct yaml_value *value, enum yaml_kind kind)
{
    static const char *const names[] = {[YAML_IS_EMPTY] = "nothing",
                                        [YAML_IS_TEXT] = "a single value",
                                        [YAML_IS_LIST] = "a list",
                                        [YAML_IS_MAPPING] = "keys with values"};
    if (value->kind == kind || (value->kind == YAML_IS_EMPTY && kind != YAML_IS_TEXT))
        return NULL;
    struct error *error =
        value->text ? error_new("expected %s, but found '%.60s'", names[kind], value->text)
                    : error_new("expected %s, but found %s", names[kind], names[value->kind]);
    if (kind == YAML_IS_LIST)
        error = error_remedy(error, "begin each item with a dash and a space");
    else if (kind == YAML_IS_MAPPING)
        error = error_remedy(error, "write each as 'key: value', with a space after the colon");
    return yaml_blame(value, error);
}

static struct error *unknown_key(const struct yaml_value *entry, const char *const *keys)
{
    struct nearest_word nearest = {.typed = entry->key};
    AUTO_BUFFER struct buffer all = {0};
    for (; *keys; keys++) {
        nearest_word_consider(&nearest, *keys);
        buffer_format(&all, "%s%s", all.size ? ", " : "", *keys);
    }
    struct error *error = yaml_blame(entry, error_new("unknown key"));
    return nearest.word ? error_remedy(error, "did you mean '%s'?", nearest.word)
                        : error_remedy(error, "the keys here are: %s", buffer_text(&all));
}

struct error *yaml_expect_keys(const struct yaml_value *value, const char *const *keys)
{
    TRY(yaml_expect(value, YAML_IS_MAPPING));
    YAML_EACH (entry, value) {
        const char *const *key = keys;
        while (*key && strcmp(*key, entry->key) != 0)
            key++;
        if (!*key)
            return unknown_key(entry, keys);
    }
    return NULL;
}

struct error *yaml_read_text(const struct yaml_value *value, const char **out)
{
    TRY(yaml_expect(value, YAML_IS_TEXT));
    *out = value->text;
    return NULL;
}

struct error *yaml_read_boolean(const struct yaml_value *value, bool *out)
{
    TRY(yaml_expect(value, YAML_IS_TEXT));
    *out = is_any_of(value->text, (const char *[]){"true", "yes", "on", NULL});
    if (*out || is_any_of(value->text, (const char *[]){"false", "no", "off", NULL}))
        return NULL;
    return yaml_blame(value, error_new("expected true or false, but found '%.60s'", value->text));
}
