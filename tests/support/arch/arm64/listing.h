#pragma once

static inline bool looks_conditional(const char *text)
{
    return strstr(text, "\tb.") || strstr(text, "\tcbz\t") || strstr(text, "\tcbnz\t") ||
           strstr(text, "\ttbz\t") || strstr(text, "\ttbnz\t");
}

static inline bool looks_like_call(const char *text)
{
    return strstr(text, "\tbl\t") || strstr(text, "\tblr\t");
}

static inline bool looks_emulated(const char *text)
{
    return looks_conditional(text) || looks_like_call(text) || strstr(text, "\tb\t") ||
           strstr(text, "\tbr\t") || strstr(text, "\tret\n") || strstr(text, "\tadr");
}

/* Four of this byte trap, for the room between functions. */
#define FILLER "0"

/* By DWARF number, as readelf names them. */
#define REGISTER_NAMES                                                                             \
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", \
        "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", \
        "x28", "x29", "x30", "sp"
