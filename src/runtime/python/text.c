#include "runtime/python/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define STATE_OFFSET 32
#define STATE_UNIT(state) ((state) >> 2 & 7)
#define STATE_COMPACT 0x20
#define STATE_ASCII 0x40
#define LONGEST_TEXT (1U << 16)
#define LAST_CHARACTER 0x10ffff
#define MOST_UTF8_BYTES 4

static char *put_utf8(char *out, uint32_t character)
{
    unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    *out++ = (char)((more ? 0xff80U >> more : 0) | character >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return out;
}

char *python_text(const struct python *python, const struct runtime_memory *memory,
                  uint64_t address)
{
    uint64_t length = runtime_word(memory, address + PYTHON_LENGTH);
    uint32_t state = runtime_half_word(memory, address + STATE_OFFSET), unit = STATE_UNIT(state);
    uint64_t start = state & STATE_ASCII ? python->offsets.ascii_text : python->offsets.other_text;
    unsigned char stored[PYTHON_TEXT_BYTES];

    if (!(state & STATE_COMPACT) || (unit != 1 && unit != 2 && unit != 4) || length > LONGEST_TEXT)
        return NULL;
    length = MIN(length, sizeof(stored) / unit);
    if (!memory->read(memory, address + start, stored, length * unit))
        return NULL;

    char *text = memory_new(length * MOST_UTF8_BYTES + 1, 1), *end = text;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;

        memcpy(&character, stored + i * unit, unit);
        if (!character || character > LAST_CHARACTER) {
            free(text);
            return NULL;
        }
        end = put_utf8(end, character);
    }
    return memory_resize(text, (size_t)(end - text) + 1, 1);
}
