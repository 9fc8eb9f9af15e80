/* A small ELF file with Go's table, read for names and for unwinding. */
#include "collector/unwind/go_frames.h"
#include "symbolizer/worker/go_table.h"
#include "symbolizer/worker/image.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_file *image = image_open(fuzz_file(data, size));
    if (!image)
        return 0;
    struct go_table names = {0};
    struct go_frames rules;
    go_table_init(&names, image);
    go_frames_init(&rules, image);
    struct source_frames frames = {0};
    for (uint64_t offset = 0; offset < 96; offset += 5) {
        go_table_find(&names, names.text + offset, &frames);
        go_frames_rule(&rules, rules.text + offset, offset % 2);
    }
    /* The sanitizer does not watch a mapped file. */
    size_t file_size = 0;
    const char *file = elf_rawfile(image->elf, &file_size);
    ARRAY_EACH (frame, frames)
        assert(!frame->name || !*frame->name ||
               (frame->name >= file && strchr(frame->name, '\0') < file + file_size));
    free(frames.items);
    go_frames_deinit(&rules);
    image_close(image);
    return 0;
}
