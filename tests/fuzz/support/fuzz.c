#include "tests/fuzz/support/fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int fuzz_file(const void *bytes, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    fuzz_append(fd, bytes, size);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

void fuzz_append(int fd, const void *bytes, size_t size)
{
    bool written = lseek(fd, 0, SEEK_END) >= 0 && fd_write_all(fd, bytes, size);
    assert(written);
}

void fuzz_expect_ok(struct error *error)
{
    if (!error)
        return;
    fprintf(stderr, "unexpected error: %s\n", error->message);
    abort();
}
