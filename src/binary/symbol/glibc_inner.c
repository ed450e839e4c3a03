#include "binary/symbol/glibc_inner.h"

#include <string.h>

#define LONGEST_OUTER 256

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

bool glibc_inner_find(const struct object *object, struct cfi *cfi, struct decoder *decoder,
                      const struct elf_symbol *exported, struct code_range *out)
{
    uint64_t address = exported->address, size = exported->size;
    uint8_t code[LONGEST_OUTER];
    struct instruction next;

    *out = (struct code_range){0};
    if (size > sizeof(code) || object_read_code(object, address, code, size) != size)
        return false;
    for (size_t at = 0; decoder_decode(decoder, code + at, size - at, address + at, &next);
         at += next.size) {
        struct code_range function = cfi_function_at(cfi, next.target);

        if (next.flow != FLOW_JUMP || next.target == address || function.start != next.target)
            continue;
        if (out->end && out->start != function.start)
            return false;
        *out = function;
    }
    return out->end;
}
