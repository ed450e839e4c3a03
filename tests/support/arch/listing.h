/* Tells kinds of instruction apart by a line of objdump's listing. */
#pragma once

#include <stdbool.h>
#include <string.h>

#ifdef __aarch64__
#include "arm64/listing.h"
#else
#include "x86_64/listing.h"
#endif
