/* Where an argument of a USDT probe is, in the syntax of this CPU's assembler. */
#pragma once

#include "base/base.h"
#include "shared.h"

struct usdt_place {
    enum operand_kind kind;
    uint8_t base;    /* with BASE_SITE, the sum must name a symbol, and otherwise none */
    const char *sum; /* the part of the text that gives the constant or the offset, unchecked */
    size_t sum_length;
};

/* The kind is OPERAND_UNKNOWN for what an operand cannot express. */
struct usdt_place usdt_place_parse(const char *text);
