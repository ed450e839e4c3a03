/* Lays out the screen, and draws the list. */
#pragma once

#include "app/top/browser.h"

void draw_screen(struct browser *browser, struct screen *screen);
