/* The holders that only a Python process has. */
#pragma once

#include "scan/reading.h"

/* Holds what the program's variables lead to, under their names. It comes before any other root. */
void python_hold_variables(struct heap_reading *reading);
/* Comes after all other roots. Objects that only cycles lead to are not lost, since the collector
 * can free them. */
void python_hold_cycles(struct roots *roots);
