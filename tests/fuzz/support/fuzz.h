/* What the fuzz targets share. They state what must hold with assert, which is on in every build.
 */
#pragma once

#include "core/base/files.h"
#include "core/profile/profile.h"
#include "symbolizer/jit/code_table.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A file in memory, positioned at its start. The caller closes it. */
int fuzz_file(const void *bytes, size_t size);
void fuzz_append(int fd, const void *bytes, size_t size);
/* Prints the error and aborts, if there is one. */
void fuzz_expect_ok(struct error *error);

/* Every index is in range, and every enum and weight is one that profile.h and read.h allow. */
void check_model(const struct profile *profile);
/* Reads a profile. If it is accepted, checks it, stores it, reads it back, and renders it. */
void fuzz_profile(const uint8_t *data, size_t size);
/* The same from the storing on. `size` is that of the input that it was made from. */
void fuzz_stored_profile(const struct profile *profile, size_t size);

/* Look-ups agree with a search of every piece, and each name makes a function. */
void check_code_table(const struct code_table *table);
void check_same_code(const struct code_table *a, const struct code_table *b);
