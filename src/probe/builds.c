/* Size classes and layouts depend on versions and build options. A rule is used only if the
 * constants that it rests on appear in the functions that must use them. */
#include "builds.h"

#include "bpf/size_rules.h"

#include <string.h>

#define MAX_CLUES 4
#define MAX_CONSTANTS 4

struct clue {
    const char *function;
    uint32_t constants[MAX_CONSTANTS]; /* 0 for none */
};

struct known_build {
    const char *allocator;
    enum size_rule rule;
    struct clue clues[MAX_CLUES];
};

/* mallocx and calloc compare a size with the largest small class, which gives the page size, and
 * its class with the last. A quantum of 8 adds the classes 24, 40 and 56. */
#define JEMALLOC_LARGEST_SMALL 14336
#define JEMALLOC_LAST_CLASS 231
// clang-format off
#define JEMALLOC_BUILDS(function)                                                               \
    {"jemalloc", SIZE_JEMALLOC, {{function, {JEMALLOC_LARGEST_SMALL, JEMALLOC_LAST_CLASS}}}},   \
    {"jemalloc", SIZE_JEMALLOC_8, {{function, {JEMALLOC_LARGEST_SMALL, JEMALLOC_LAST_CLASS + 3}}}}
// clang-format on

static const struct known_build known_builds[] = {
    JEMALLOC_BUILDS("mallocx"),
    JEMALLOC_BUILDS("je_mallocx"),
    JEMALLOC_BUILDS("_rjem_mallocx"),
    JEMALLOC_BUILDS("calloc"),
    JEMALLOC_BUILDS("je_calloc"),
    JEMALLOC_BUILDS("_rjem_calloc"),
    /* Version 2.10, with its default page size and least alignment. The debugging library, whose
     * blocks have the requested size, does not look classes up in tc_malloc. */
    {"tcmalloc",
     SIZE_TCMALLOC,
     {{"tc_version", {2, 10}},
      {"_ZN8tcmalloc7SizeMap4InitEv", {TCMALLOC_PAGE}},
      {"tc_malloc", {1024, 256 << 10}},
      {"_ZN8tcmalloc16AlignmentForSizeEm", {16}}}},
    /* Version 2.0.9. Secure and debugging builds have larger descriptors. */
    {"mimalloc",
     SIZE_MIMALLOC,
     {{"mi_version", {209}},
      {"mi_usable_size",
       {(uint32_t)-MIMALLOC_SEGMENT, MIMALLOC_DESCRIPTORS,
        MIMALLOC_DESCRIPTORS + MIMALLOC_SLICE_BACK, MIMALLOC_PAGE_BLOCK_SIZE}}}},
    /* The allocator of 1.2.1 and later takes a slot's index and offset from the block's header. */
    {"musl", SIZE_MUSL, {{"malloc_usable_size", {31, 0xffff, (uint32_t)-3}}}},
};
_Static_assert(COUNT_OF(known_builds) <= 32, "each has a bit in `proved`");

static bool uses_constant(const struct function *function, uint32_t constant)
{
    array_each (instruction, &function->instructions)
        if (instruction->immediate == constant || instruction->displacement == constant)
            return true;
    return false;
}

static bool clue_holds(const struct clue *clue, const struct table *definitions, struct code *code)
{
    const struct definition *definition = table_find(definitions, linkage_key("", clue->function));
    const struct function *function =
        definition ? code_function_at(code, definition->address) : NULL;

    for (size_t i = 0; function && i < MAX_CONSTANTS; i++)
        if (clue->constants[i] && !uses_constant(function, clue->constants[i]))
            return false;
    return function != NULL;
}

static struct table wanted_names(void)
{
    struct table wanted = TABLE_OF(bool);
    for (size_t row = 0; row < COUNT_OF(known_builds); row++)
        for (size_t i = 0; i < MAX_CLUES && known_builds[row].clues[i].function; i++)
            table_put(&wanted, linkage_key("", known_builds[row].clues[i].function));
    for (size_t i = 0; i < failure_handler_count; i++)
        table_put(&wanted, linkage_key("", failure_handlers[i]));
    return wanted;
}

struct build build_examine(const struct object *object, struct code *code)
{
    struct build build = {.handlers = TABLE_OF(bool)};
    struct table wanted = wanted_names();
    struct table definitions = linkage_definitions(object, &wanted);

    for (size_t row = 0; row < COUNT_OF(known_builds); row++) {
        const struct clue *clues = known_builds[row].clues;
        bool holds = true;
        for (size_t i = 0; holds && i < MAX_CLUES && clues[i].function; i++)
            holds = clue_holds(&clues[i], &definitions, code);
        build.proved |= (uint32_t)holds << row;
    }
    for (size_t i = 0; i < failure_handler_count; i++) {
        const struct definition *handler =
            table_find(&definitions, linkage_key("", failure_handlers[i]));
        if (handler)
            table_put(&build.handlers, handler->address);
    }
    table_free(&definitions);
    table_free(&wanted);
    return build;
}

void build_free(struct build *build)
{
    table_free(&build->handlers);
}

enum size_rule build_size_rule(const struct build *build, const struct allocator *allocator)
{
    enum size_rule rule = allocator->size_rule;
    bool found = false;

    for (size_t row = 0; row < COUNT_OF(known_builds); row++) {
        if (!(build->proved >> row & 1) ||
            strcmp(known_builds[row].allocator, allocator->name) != 0)
            continue;
        if (found && rule != known_builds[row].rule)
            return SIZE_REQUESTED;
        rule = known_builds[row].rule;
        found = true;
    }
    return rule;
}
