/* All that a page knows, as the JSON that `Data` in data.js describes. */
#pragma once

#include "report/html/timeline_data.h"

#include <stdio.h>

void document_write(FILE *out, struct chronicle *chronicle);
