/* An epoch from capture keeps open the files that its frames are named from. */
#pragma once

#include "model/epoch.h"

/* Releases its objects and perf maps, and then does what `epoch_clear` does. */
void captured_epoch_clear(struct epoch *epoch);
