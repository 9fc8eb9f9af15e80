/* One executable or library, with every source of names that it has. */
#pragma once

#include "symbolizer/protocol.h"

/* Never fails: what cannot be read costs names, and is told in a note. */
NEVER_NULL struct native_module *native_module_open(const struct request *request);
void native_module_close(struct native_module *module);

/* False if it must be opened again for this request: its file has changed, or more is known. */
bool native_module_serves(const struct native_module *module, const struct request *request);

/* The reply's strings last until the next call. */
void native_module_answer(struct native_module *module, const struct request *request,
                          struct reply *reply);
/* Of its program and its debug file. */
uint64_t native_module_file_bytes(const struct native_module *module);
