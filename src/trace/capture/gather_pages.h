/* Gives a scan the trace's samples of touches and mappings. It runs on the thread that scans. */
#pragma once

#include "model/traced_pages.h"
#include "trace/capture/scan_link.h"

/* Those from before that time, of the program that is being scanned. */
void gather_traced_pages(struct scan_link *link, uint64_t before_ns, struct traced_pages *out);
