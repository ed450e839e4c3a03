/* The pages of text: help, messages and a command's output. */
#pragma once

#include "app/top/browser.h"

/* Fills the screen. */
void page_draw(struct browser *browser, struct screen *screen);
/* Draws one printable paragraph from line `y`, before line `end`. Returns the next line. */
int paragraph_draw(struct screen *screen, enum style style, const char *paragraph, int y, int end);
