/* The arguments of a USDT probe, which are written in the assembler's syntax. */
#pragma once

#include "base/base.h"
#include "shared.h"

/* Parses one, which is SIZE@PLACE. If it is relative to a symbol, `*symbol` gets that name, which
 * the caller frees, and the base is BASE_SITE: the symbol's distance from the site is yet to be
 * added. The kind is OPERAND_UNKNOWN for what an operand cannot express. */
struct operand usdt_operand_parse(const char *text, char **symbol);
/* The length of the first one in a list. Spaces end it, but not those between brackets. */
size_t usdt_operand_length(const char *list);
