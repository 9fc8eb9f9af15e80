/* A jitdump gives the same code whether it is read at once or as it grows. */
#include "symbolizer/jit/jitdump.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct code_table at_once = {0}, in_parts = {0};
    struct jitdump dump = {0};
    AUTO_CLOSE int fd = fuzz_file(data, size / 2);
    jitdump_read(&dump, fd, &in_parts);
    fuzz_append(fd, data + size / 2, size - size / 2);
    jitdump_read(&dump, fd, &in_parts);
    jitdump_read(&(struct jitdump){0}, fd, &at_once);
    check_same_code(&at_once, &in_parts);
    check_code_table(&at_once);
    code_table_deinit(&at_once);
    code_table_deinit(&in_parts);
    return 0;
}
