/* What a page says of growth: the diagnoses, the suspects, and what was never freed by an exit. */
#pragma once

#include "report/html/timeline.h"
#include "report/json/writer.h"

/* Writes `leaks`, and gives its stacks rows. */
void page_leaks_write(struct json *json, struct timeline *timeline);
