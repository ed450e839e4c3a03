#include "binary/symbol/glibc_inner.h"

#include <string.h>

#define LONGEST_OUTER 256
#define JUMP 0xe9 /* with a displacement of 32 bits */

const char *glibc_inner_name(const char *exported)
{
    static const char *const pairs[][2] = {{"setenv", "__add_to_environ"},
                                           {"localtime", "__tz_convert"},
                                           {"dcgettext", "__dcigettext"}};

    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (!strcmp(exported, pairs[i][0]))
            return pairs[i][1];
    return NULL;
}

/* Nothing is decoded: five bytes that only look like a jump do not lead to a function's start. */
bool glibc_inner_find(const struct object *object, struct cfi *cfi, struct range outer,
                      struct range *out)
{
    uint64_t size = outer.end - outer.start, offset, start, end;
    uint8_t code[LONGEST_OUTER];
    int32_t displacement;

    *out = (struct range){0};
    if (size > sizeof(code) || !object_offset_of(object, outer.start, &offset) ||
        !object_read(object, offset, code, size))
        return false;
    for (uint64_t after = 1 + sizeof(displacement); after <= size; after++) {
        const uint8_t *operand = code + after - sizeof(displacement);

        memcpy(&displacement, operand, sizeof(displacement));

        uint64_t target = outer.start + after + (uint64_t)(int64_t)displacement;
        if (operand[-1] != JUMP || target == outer.start ||
            !cfi_function_at(cfi, target, &start, &end) || start != target)
            continue;
        if (out->end && out->start != start)
            return false;
        *out = (struct range){.start = start, .end = end};
    }
    return out->end;
}
