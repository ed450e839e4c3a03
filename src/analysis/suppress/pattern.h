/* LeakSanitizer's patterns: a substring in which * stands for any text. A ^ at its start and a $ at
 * its end tie it to that end of the text, and are ordinary characters anywhere else. */
#pragma once

#include <stdbool.h>

/* Takes linear time for each piece between two stars. */
bool pattern_matches(const char *pattern, const char *text);
