/* The spans that the page's timeline draws. assets/viewer/spans.js describes them. */
#pragma once

#include "core/base/json_writer.h"
#include "core/profile/profile.h"

/* Adds the key "spans". */
void page_add_spans(struct json_writer *json, const struct profile *profile);
