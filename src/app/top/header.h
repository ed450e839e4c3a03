/* The lines above the list. */
#pragma once

#include "app/top/browser.h"

#define HEADER_LINES 4

/* Draws the first lines of the screen: the most needed ones, if they are too few for all. */
void header_draw(const struct browser *browser, struct screen *screen, int lines);
/* Of a span, as a percentage of one CPU. */
double header_cpu_percent(const struct view_model *model, const struct view_process *process);
