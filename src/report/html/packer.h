/* A stream whose bytes come out compressed by zlib and coded in base64. */
#pragma once

#include <stdio.h>

/* Closing it writes the rest, and leaves `out` open with any write error in it. Gives NULL when
 * memory runs out. */
FILE *packer_open(FILE *out);
