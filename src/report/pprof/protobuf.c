#include "report/pprof/protobuf.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#define WIRE_VARINT 0
#define WIRE_SIZED 2
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
#define GZIP_STEP (1U << 16)

/* Gives room for `size` bytes behind the last. */
static unsigned char *reserve(struct pprof_bytes *out, size_t size)
{
    if (!out->list.items || out->list.count + size > out->list.capacity) {
        out->list.capacity = 2 * (out->list.count + size);
        out->list.items = memory_resize(out->list.items, out->list.capacity, 1);
    }
    return out->list.items + out->list.count;
}

void protobuf_varint(struct pprof_bytes *out, uint64_t value)
{
    unsigned char *room = reserve(out, 10);
    size_t size = 0;

    for (; value >= 0x80; value >>= 7)
        room[size++] = (unsigned char)(value | 0x80);
    room[size++] = (unsigned char)value;
    out->list.count += size;
}

void protobuf_number(struct pprof_bytes *out, unsigned field, uint64_t value)
{
    if (!value)
        return;
    protobuf_varint(out, field << 3 | WIRE_VARINT);
    protobuf_varint(out, value);
}

static void put_sized(struct pprof_bytes *out, unsigned field, const void *bytes, size_t size)
{
    protobuf_varint(out, field << 3 | WIRE_SIZED);
    protobuf_varint(out, size);
    if (size)
        memcpy(reserve(out, size), bytes, size);
    out->list.count += size;
}

void protobuf_text(struct pprof_bytes *out, unsigned field, const char *text)
{
    put_sized(out, field, text, strlen(text));
}

void protobuf_nest(struct pprof_bytes *out, unsigned field, struct pprof_bytes *inner)
{
    put_sized(out, field, inner->list.items, inner->list.count);
    inner->list.count = 0;
}

/* With these, zlib cannot fail for want of memory. */
static void *zlib_new(void *context, unsigned count, unsigned size)
{
    (void)context;
    return memory_new(count, size);
}

static void zlib_free(void *context, void *memory)
{
    (void)context;
    free(memory);
}

void bytes_gzip(struct pprof_bytes *bytes)
{
    z_stream stream = {.zalloc = zlib_new, .zfree = zlib_free, .next_in = bytes->list.items};
    struct pprof_bytes packed = {0};
    int result = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                              GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

    while (result == Z_OK) {
        size_t left = bytes->list.count - stream.total_in;

        stream.avail_in = (unsigned)MIN(left, GZIP_STEP);
        stream.next_out = reserve(&packed, GZIP_STEP);
        stream.avail_out = GZIP_STEP;
        result = deflate(&stream, left > GZIP_STEP ? Z_NO_FLUSH : Z_FINISH);
        packed.list.count = stream.total_out;
    }
    deflateEnd(&stream);
    array_free(&bytes->list);
    *bytes = packed;
}
