/* All that a page knows, as the JSON that `Data` in data.js describes. */
#pragma once

#include "report/html/timeline.h"

#include <stdio.h>

void document_write(FILE *out, struct timeline *timeline);
