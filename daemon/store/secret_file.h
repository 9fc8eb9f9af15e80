/* A file that holds a token or a password. */
#pragma once

#include "core/base/error.h"

/* Its one line, however it was saved, which is safe in a header. No error shows any of it. The
 * caller frees *secret, even after an error. */
MUST_CHECK struct error *secret_file_read(const char *path, char **secret);
