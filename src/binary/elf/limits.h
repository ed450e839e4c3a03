/* What a file can make us allocate. Past a limit, it loses that kind of data and nothing else. */
#pragma once

#define OBJECT_MAX_SEGMENTS 256
#define OBJECT_MAX_SECTIONS 4096
#define OBJECT_MAX_NOTE_BYTES (16ULL << 20)
#define OBJECT_MAX_TABLE_BYTES (256ULL << 20) /* each table of symbols, strings or unwind data */
#define OBJECT_MAX_DWARF_BYTES (1ULL << 30)   /* the DWARF that is used, once inflated */
/* Data above OBJECT_SMALL_BYTES may be only so many times the file's blocks on disk, which stops
 * sparse files and compression bombs and leaves room for file systems that compress. */
#define OBJECT_SMALL_BYTES (32ULL << 20)
#define OBJECT_MAX_EXPANSION 32
