#include "analysis/diff/frame_match.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* ---- Names ---- */

char *name_without_address(const char *name)
{
    const char *end = strrchr(name, '+'), *version = strstr(name, ".so.");

    if (*name != '[' || !end)
        return text_copy(name);
    if (version && version < end)
        end = version + strlen(".so");
    return text_format("%.*s]", (int)(end - name), name);
}

char *name_without_tier(const char *name)
{
    static const char *const prefixes[] = {"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])))
            continue;

        const char *start = name + strlen(prefixes[i]), *end = name + strlen(name);
        start += strspn(start, "*~^+");
        for (const char *at = end; at > start && (isdigit((unsigned char)at[-1]) || at[-1] == ':');)
            if (*--at == ':')
                end = at;
        return text_format("JS:%.*s", (int)(end - start), start);
    }
    return text_copy(name);
}

/* The length without the brackets that end `name`, if some do. */
static size_t before_brackets(const char *name, size_t length, char open, char close)
{
    size_t depth = 0;

    for (size_t at = length; at-- > 0 && name[length - 1] == close;) {
        depth += name[at] == close;
        if (name[at] == open && !--depth)
            return at ? at : length;
    }
    return length;
}

/* "ns::f<int>(int) const" has the stem "ns::f<int>" and the identifier "f". */
struct name_parts {
    size_t stem;
    const char *identifier;
    size_t length;
    bool qualified;
};

static struct name_parts split_name(const char *name)
{
    const char *last = strrchr(name, ')');
    bool has_parameters = last && !last[1 + strspn(last + 1, " constvlaie&")];
    size_t stem =
        has_parameters ? before_brackets(name, (size_t)(last - name) + 1, '(', ')') : strlen(name);
    size_t end = before_brackets(name, stem, '<', '>'), start = end;

    /* The brackets of an `operator()` that has no parameters after it. */
    if (end >= 2 && !strncmp(name + end - 2, "()", 2))
        start = end -= 2;
    while (start && name[start - 1] != ':' && name[start - 1] != ' ')
        start--;
    return (struct name_parts){stem, name + start, end - start, start > 0};
}

bool names_are_alike(const char *one, const char *other)
{
    struct name_parts ours = split_name(one), theirs = split_name(other);

    if (ours.stem == theirs.stem && !memcmp(one, other, ours.stem))
        return true;
    return (!ours.qualified || !theirs.qualified) && ours.length && ours.length == theirs.length &&
           !memcmp(ours.identifier, theirs.identifier, ours.length);
}

/* ---- Stacks ---- */

struct pairing {
    struct changes *all;
    const struct report_input *inputs;
    struct table identifiers;       /* a name's address to the hash of its identifier */
    struct table known[SIDE_COUNT]; /* such hashes, of all that the side's catalog calls */
    struct table
        unmatched[SIDE_COUNT]; /* the key of a change that only this side has to its index */
    ARRAY(const char *) names; /* of the stack that was last read */
};

/* Names that are alike have the same. */
static uint64_t identifier_of(struct pairing *pairing, const char *name)
{
    uint64_t *hash = table_put(&pairing->identifiers, (uintptr_t)name);

    if (!*hash) {
        struct name_parts parts = split_name(name);

        *hash = hash_bytes(parts.identifier, parts.length, 0);
    }
    return *hash;
}

/* Fills `names` with the frames that `known` has, or with NULL all, and gives their key. */
static uint64_t read_stack(struct pairing *pairing, const struct change *change,
                           const struct table *known)
{
    uint64_t key = 0;

    pairing->names.count = 0;
    for (const struct flame_frame *frame = change->frames; frame < change->frames + change->depth;
         frame++) {
        uint64_t identifier = identifier_of(pairing, frame->name);

        if (known && frame->kind == FLAME_FUNCTION && *frame->name != '[' &&
            !table_find(known, identifier))
            continue;
        *array_add(&pairing->names) = frame->name;
        key = hash_bytes(&identifier, sizeof(identifier), key);
    }
    return key;
}

static bool is_only_of(const struct change *change, enum side side)
{
    return change->difference.kind == (side == OLD ? CHANGE_GONE : CHANGE_NEW);
}

static struct change *find_partner(struct pairing *pairing, const struct change *change,
                                   enum side other, const struct table *known)
{
    const size_t *index =
        table_find(&pairing->unmatched[other], read_stack(pairing, change, known));
    struct change *partner = index ? &pairing->all->list.items[*index] : NULL;

    if (!partner || partner->depth != pairing->names.count)
        return NULL;
    for (size_t i = 0; i < partner->depth; i++)
        if (partner->frames[i].kind == FLAME_DATA
                ? partner->frames[i].name != pairing->names.items[i]
                : !names_are_alike(partner->frames[i].name, pairing->names.items[i]))
            return NULL;
    return partner;
}

static void merge_into(struct change *partner, struct change *change, enum side side)
{
    quantity_add(&partner->sides.amounts[side], change->sides.amounts[side], 1);
    partner->estimates[side] |= change->estimates[side];
    partner->loose = true;
    free(change->frames);
    change->frames = NULL;
}

/* A stack that is its partner's only one keeps its frames, if they say more. */
static void merge_pairs(struct changes *all, struct change **partners, const unsigned *match_counts)
{
    struct change *changes = all->list.items;

    for (size_t i = 0; i < all->list.count; i++) {
        struct change *change = &changes[i], *partner = partners[i];
        enum side side = is_only_of(change, OLD) ? OLD : NEW;

        if (!partner)
            continue;
        if (match_counts[partner - changes] == 1 && change->depth > partner->depth)
            merge_into(change, partner, !side);
        else
            merge_into(partner, change, side);
    }
}

static void index_side(struct pairing *pairing, enum side side)
{
    const struct changes *all = pairing->all;
    const struct catalog *catalog = pairing->inputs[side].profile->catalog;

    pairing->known[side] = TABLE_OF(bool);
    pairing->unmatched[side] = TABLE_OF(size_t);
    array_each (line, &catalog->lines)
        if (catalog_name(catalog, line->function))
            table_put(&pairing->known[side],
                      identifier_of(pairing, catalog_name(catalog, line->function)));
    for (size_t i = 0; i < all->list.count; i++) {
        const struct change *change = &all->list.items[i];

        /* The frames of a change may have been renamed. */
        for (size_t j = 0; !is_only_of(change, !side) && j < change->depth; j++)
            table_put(&pairing->known[side], identifier_of(pairing, change->frames[j].name));
        if (is_only_of(change, side))
            *(size_t *)table_put(&pairing->unmatched[side], read_stack(pairing, change, NULL)) = i;
    }
}

void changes_pair_loosely(struct changes *all, const struct report_input inputs[SIDE_COUNT])
{
    struct pairing pairing = {.all = all, .inputs = inputs, .identifiers = TABLE_OF(uint64_t)};
    struct change *changes = all->list.items;
    size_t count = all->list.count, kept = 0;
    struct change **partners = memory_new(count, sizeof(*partners));
    unsigned *match_counts = memory_new(count, sizeof(*match_counts));

    index_side(&pairing, OLD);
    index_side(&pairing, NEW);
    /* A change either has a partner or is one, so that nothing is merged twice. */
    for (enum side side = OLD; side < SIDE_COUNT; side++) {
        for (size_t i = 0; i < count; i++) {
            if (match_counts[i] || !is_only_of(&changes[i], side))
                continue;

            struct change *partner =
                find_partner(&pairing, &changes[i], !side, &pairing.known[!side]);
            if (partner && !partners[partner - changes]) {
                partners[i] = partner;
                match_counts[partner - changes]++;
            }
        }
    }
    merge_pairs(all, partners, match_counts);
    for (size_t i = 0; i < count; i++)
        if (changes[i].frames)
            changes[kept++] = changes[i];
    all->list.count = kept;

    for (int side = OLD; side < SIDE_COUNT; side++) {
        table_free(&pairing.known[side]);
        table_free(&pairing.unmatched[side]);
    }
    table_free(&pairing.identifiers);
    array_free(&pairing.names);
    free(partners);
    free(match_counts);
}
