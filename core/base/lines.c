#include "core/base/lines.h"

#include "core/base/text.h"
#include "core/base/units.h"

#include <inttypes.h>

enum { STEP = 1 << 16, SNIFFED_BYTES = 64, REPLACEMENT = 0xfffd };
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum text_encoding text_encoding_of(struct cursor head)
{
    size_t pairs = MIN(head.left, SNIFFED_BYTES) / 2, zeroes[2] = {0};
    if (pairs > 0 && memcmp(head.next, "\xff\xfe", 2) == 0)
        return ENCODING_UTF16_LITTLE;
    if (pairs > 0 && memcmp(head.next, "\xfe\xff", 2) == 0)
        return ENCODING_UTF16_BIG;
    /* Without a mark: mostly ASCII, so every other byte is zero. */
    for (size_t i = 0; i < 2 * pairs; i++)
        zeroes[i % 2] += head.next[i] == 0;
    if (2 * MAX(zeroes[0], zeroes[1]) <= pairs || 4 * MIN(zeroes[0], zeroes[1]) >= pairs)
        return ENCODING_UTF8;
    return zeroes[1] > zeroes[0] ? ENCODING_UTF16_LITTLE : ENCODING_UTF16_BIG;
}

static uint32_t take_unit(struct cursor *bytes, enum text_encoding encoding)
{
    uint16_t unit = cursor_u16(bytes);
    return encoding == ENCODING_UTF16_BIG ? __builtin_bswap16(unit) : unit;
}

/* Leaves in `bytes` what may be the start of a character, unless no more will come. */
static void add_utf16(struct lines *lines, struct cursor *bytes)
{
    while (bytes->left >= (lines->ended ? 2 : 4)) {
        uint32_t code = take_unit(bytes, lines->encoding);
        struct cursor after = *bytes;
        uint32_t low = take_unit(&after, lines->encoding);
        if (code >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
            *bytes = after;
        } else if (code >= 0xd800 && code < 0xe000) {
            code = REPLACEMENT;
        }
        text_add_character(&lines->text, code);
    }
}

static struct error *decode_more(struct lines *lines)
{
    struct cursor bytes;
    TRY(input_peek(lines->input, STEP, &bytes));
    size_t size = bytes.left;
    lines->ended = size < STEP;
    if (lines->position > 0)
        buffer_drop_front(&lines->text, lines->position);
    lines->position = 0;
    if (lines->encoding == ENCODING_UTF8)
        buffer_add(&lines->text, cursor_bytes(&bytes, size), size);
    else
        add_utf16(lines, &bytes);
    input_skip(lines->input, size - bytes.left);
    return NULL;
}

struct error *lines_init(struct lines *lines, struct input *input)
{
    *lines = (struct lines){.input = input, .line_end = '\n'};
    buffer_grow(&lines->text, STEP);
    struct cursor head;
    TRY(input_peek(input, SNIFFED_BYTES, &head));
    lines->encoding = text_encoding_of(head);
    TRY(decode_more(lines));
    const struct buffer *text = &lines->text;
    if (!memchr(text->data, '\n', text->size) && memchr(text->data, '\r', MAX(text->size, 1) - 1))
        lines->line_end = '\r';
    return NULL;
}

void lines_deinit(struct lines *lines)
{
    buffer_deinit(&lines->text);
}

struct slice lines_head(const struct lines *lines)
{
    struct slice head = {lines->text.data, lines->text.data + lines->text.size};
    slice_take_prefix(&head, BYTE_ORDER_MARK);
    return head;
}

static struct slice tidy(struct slice line)
{
    /* On any line, since files are joined with cat. */
    slice_take_prefix(&line, BYTE_ORDER_MARK);
    while (line.start < line.end &&
           (is_blank(line.end[-1]) || line.end[-1] == '\r' || line.end[-1] == '\x1a'))
        line.end--;
    return line;
}

struct error *lines_next(struct lines *lines, struct slice *line)
{
    for (size_t searched = 0;;) {
        const char *start = lines->text.data + lines->position;
        size_t left = lines->text.size - lines->position;
        const char *end = memchr(start + searched, lines->line_end, left - searched);
        size_t length = end ? (size_t)(end - start) : left;
        if (length > LONGEST_LINE)
            return error_remedy(error_new("line %" PRIu64 " is longer than the limit of %s",
                                          lines->number + 1, format_bytes(LONGEST_LINE).text),
                                "check that this is a profile, with one stack a line");
        if (end || lines->ended) {
            bool is_line = end || (left > 0 && !input_is_cut(lines->input));
            *line = is_line ? tidy((struct slice){start, start + length}) : (struct slice){0};
            lines->position += length + (end != NULL);
            lines->number += is_line;
            return NULL;
        }
        searched = left;
        TRY(decode_more(lines));
    }
}

struct error *lines_next_piece(struct lines *lines, struct slice *piece)
{
    while (lines->position == lines->text.size && !lines->ended)
        TRY(decode_more(lines));
    *piece =
        (struct slice){lines->text.data + lines->position, lines->text.data + lines->text.size};
    lines->position = lines->text.size;
    if (lines->number++ == 0)
        slice_take_prefix(piece, BYTE_ORDER_MARK);
    return NULL;
}
