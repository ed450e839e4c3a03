/* The two wire types of protocol buffers that pprof uses. */
#pragma once

#include "base/base.h"

struct pprof_bytes {
    ARRAY(unsigned char) list;
};

/* An item of a packed field. A negative number is passed as its two's complement. */
void protobuf_varint(struct pprof_bytes *out, uint64_t value);
/* Leaves out a 0, which is every field's default. */
void protobuf_number(struct pprof_bytes *out, unsigned field, uint64_t value);
void protobuf_text(struct pprof_bytes *out, unsigned field, const char *text);
/* Writes an inner message or a packed field, and empties `inner` for the next. */
void protobuf_nest(struct pprof_bytes *out, unsigned field, struct pprof_bytes *inner);
/* Replaces the bytes by their gzip. It needs no aggregator, so a lock can be let go before. */
void bytes_gzip(struct pprof_bytes *bytes);
