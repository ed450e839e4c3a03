/* Reads a probed function's arguments, and what they point to. */
#pragma once

#include "bpf/maps.h"

static __always_inline bool has_tag(__u64 address)
{
    return address & ~UNTAGGED(~0ULL);
}

/* A read that fails leaves the address that it missed in `scratch->address`. */
static __always_inline bool read_word(struct scratch *scratch, __u64 address, __u64 size)
{
    barrier_var(size);
    scratch->word = 0;
    if (size <= 8 && !bpf_probe_read_user(&scratch->word, size, (void *)address))
        return true;
    /* The kernel takes a tag only from a process that has asked for that, and may then check it. */
    if (has_tag(address) && size <= 8 &&
        !bpf_probe_read_user(&scratch->word, size, (void *)UNTAGGED(address)))
        return true;
    scratch->address = UNTAGGED(address);
    return false;
}

static __always_inline void clear_text(struct mark_event *mark)
{
    __builtin_memset(mark->words, 0, sizeof(mark->words));
}

/* Into `scratch->mark.text`, padded with zeroes. */
__noinline int read_text(struct scratch *scratch, __u64 address)
{
    if (!scratch)
        return false;
    clear_text(&scratch->mark);
    if (bpf_probe_read_user_str(scratch->mark.text, TEXT_BYTES, (void *)address) > 0 ||
        (has_tag(address) &&
         bpf_probe_read_user_str(scratch->mark.text, TEXT_BYTES, (void *)UNTAGGED(address)) > 0))
        return true;
    if (read_word(scratch, address, 1))
        scratch->address = page_start(address) + PAGE_SIZE;
    return false;
}

static __always_inline __u64 extend(__u64 value, __u32 size, bool is_signed)
{
    __u32 shift = (64 - 8 * size) & 63;

    return is_signed ? (__u64)((__s64)(value << shift) >> shift) : value << shift >> shift;
}

/* Into `scratch->word`. */
__noinline int read_operand(struct scratch *scratch, const struct trigger_site *site, __u64 index)
{
    barrier_var(index);
    if (!scratch || !site || index >= MAX_OPERANDS)
        return false;

    const struct operand *operand = &site->operands[index];
    const struct walk *walk = &scratch->stack.walk;
    __u64 value = walk->registers[operand->base % DWARF_REGISTERS];
    if (operand->base == BASE_SITE)
        value = walk->ip;
    if (operand->kind == OPERAND_CONSTANT)
        value = operand->value;
    if (operand->kind == OPERAND_UNKNOWN ||
        (operand->kind == OPERAND_MEMORY &&
         !read_word(scratch, value + operand->value, operand->size)))
        return false;
    scratch->word = extend(operand->kind == OPERAND_MEMORY ? scratch->word : value, operand->size,
                           operand->is_signed);
    return true;
}

/* A number goes into `scratch->word`, and a string into `scratch->mark.text`. */
__noinline int read_path(struct scratch *scratch, const struct trigger_site *site,
                         const struct value_path *path)
{
    if (!scratch || !path || !read_operand(scratch, site, path->argument))
        return false;

    bool is_sized = path->type == PATH_NUMBER && path->size;
    for (__u32 i = 0; i < MAX_LOADS && i < path->loads; i++) {
        __u64 size = is_sized && i + 1 == path->loads ? path->size : 8;

        if (!read_word(scratch, scratch->word + (__s64)path->offsets[i], size))
            return false;
    }
    scratch->word += (__s64)path->offsets[path->loads % (MAX_LOADS + 1)];
    if (is_sized)
        scratch->word = extend(scratch->word, path->size, path->is_signed);
    return path->type == PATH_NUMBER || read_text(scratch, scratch->word);
}
