/* The pages of text: help, messages and a command's output. */
#pragma once

#include "app/top/browser.h"

/* Fills the screen. */
void page_draw(struct browser *browser, struct screen *screen);
/* Draws the diagnosis so that it ends before line `end`, in at most `room` lines. Returns its first
 * line. What does not fit is on the page of messages. */
int diagnosis_draw(struct screen *screen, const struct diagnosis *diagnosis, int end, int room);
/* Draws one printable paragraph from line `y`, before line `end`. Returns the next line. */
int paragraph_draw(struct screen *screen, enum style style, const char *paragraph, int y, int end);
