/* The leak that libraries/planted.c puts into any program that it is preloaded into. */
#pragma once

#define PLANTED_BLOCKS 200
/* glibc gives exactly this many bytes, and jemalloc 8 more. */
#define PLANTED_BYTES 5112
