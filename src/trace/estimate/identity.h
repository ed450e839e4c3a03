/* Judges whether the block at a survivor's address is still from the survivor's stack. Its address
 * may have been freed unseen, and a leak soon takes over such addresses. */
#pragma once

#include "trace/estimate/fingerprint.h"

/* What is known of the blocks of one stack. */
struct stack_standing {
    uint16_t peculiar; /* a bit for each word that differs from block to block */
    uint16_t trusted;  /* and for each that another owner of the address would have written */
    bool ends_early;   /* many are freed within their windows */
    bool dies;         /* some survivors are freed */
    bool shows_frees;  /* those were then found changed */
    bool moves;        /* scans find survivors first in one kind of block, and then in another */
};

enum identity {
    IDENTITY_NONE,
    IDENTITY_GUESSED, /* it could be the stack's, but another stack's block could look the same */
    IDENTITY_ADDRESS, /* its contents say nothing, but the stack's blocks are hardly ever freed */
    IDENTITY_PROVED,
};

/* `aim` is that of the window that saw the block. */
enum identity identity_of(const struct fingerprint *print, const struct stack_standing *stack,
                          enum window_aim aim);
