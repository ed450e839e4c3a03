/* The first pass over the memory, which fills the graph and offers the roots. */
#pragma once

#include "scan/reading.h"

void edges_read(struct heap_reading *reading);
