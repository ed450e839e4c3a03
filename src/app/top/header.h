/* The lines above the list. */
#pragma once

#include "app/top/browser.h"
#include "base/units.h"

#define HEADER_LINES 4
#define SCAN_LINES 2

/* How many more than HEADER_LINES it would draw, for the last scan. */
int header_scan_lines(const struct view_model *model);
/* Draws the first lines of the screen: the most needed ones, if they are too few for all. */
void header_draw(const struct browser *browser, struct screen *screen, int lines);
/* Of a span, as a percentage of one CPU. */
struct words header_cpu_share(const struct view_model *model, const struct view_process *process);
