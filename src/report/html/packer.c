#include "report/html/packer.h"
#include "base/base.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

/* Higher levels take several times as long on columns of numbers, and gain a few percent. */
#define LEVEL 4
/* Only the last chunk may need padding. */
#define CHUNK_BYTES (3 * 4096)

struct packer {
    FILE *out;
    z_stream zlib;
    unsigned char chunk[CHUNK_BYTES];
};

static void write_chunk(struct packer *packer)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = CHUNK_BYTES - packer->zlib.avail_out, length = 0;
    char text[CHUNK_BYTES / 3 * 4];

    for (size_t at = 0; at < size; at += 3) {
        uint32_t bits = 0;

        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (at + i < size ? packer->chunk[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            text[length++] = (char)(at + i <= size ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
    fwrite(text, 1, length, packer->out);
    packer->zlib.next_out = packer->chunk;
    packer->zlib.avail_out = CHUNK_BYTES;
}

static ssize_t pack(void *cookie, const char *bytes, size_t size)
{
    struct packer *packer = cookie;

    packer->zlib.next_in = (const unsigned char *)bytes;
    packer->zlib.avail_in = (uInt)size;
    while (packer->zlib.avail_in) {
        deflate(&packer->zlib, Z_NO_FLUSH);
        if (!packer->zlib.avail_out)
            write_chunk(packer);
    }
    return (ssize_t)size;
}

static int finish(void *cookie)
{
    struct packer *packer = cookie;
    int code;

    do {
        code = deflate(&packer->zlib, Z_FINISH);
        write_chunk(packer);
    } while (code == Z_OK);
    deflateEnd(&packer->zlib);
    free(packer);
    return 0;
}

FILE *packer_open(FILE *out)
{
    struct packer *packer = memory_new(1, sizeof(*packer));
    FILE *stream = NULL;

    packer->out = out;
    packer->zlib.next_out = packer->chunk;
    packer->zlib.avail_out = CHUNK_BYTES;
    if (deflateInit(&packer->zlib, LEVEL) == Z_OK)
        stream = fopencookie(packer, "w", (cookie_io_functions_t){.write = pack, .close = finish});
    if (!stream) {
        deflateEnd(&packer->zlib);
        free(packer);
    }
    return stream;
}
