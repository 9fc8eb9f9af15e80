#pragma once

#include <stdbool.h>

/* For good: root becomes nobody, and the calling thread keeps no capability. A root that may not
 * change its user, as in some containers, keeps that but none of its powers. */
bool privileges_drop(void);
/* Whether a process would be refused entry to the directory after that. A child tries it. */
bool privileges_would_bar(const char *directory);
