/* All that a page knows, as the JSON that `Data` in data.js describes. */
#ifndef MEMTRACE_HTML_DOCUMENT_H
#define MEMTRACE_HTML_DOCUMENT_H

#include "chronicle.h"

void document_write(FILE *out, struct chronicle *chronicle);

#endif
