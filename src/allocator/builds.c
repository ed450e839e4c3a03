/* Size classes and layouts depend on versions and build options. A rule is used only for a version
 * that is listed here, and only if the constants that it rests on appear in the functions that must
 * use them. The C libraries are judged by their code alone, as static ones name no version. */
#include "allocator/builds.h"

#include "binary/code/constants.h"
#include "bpf/allocator/mimalloc.h"
#include "bpf/allocator/tcmalloc.h"

#include <string.h>

#define TCMALLOC_SIZE_MAP_INIT "_ZN8tcmalloc7SizeMap4InitEv"

struct subject {
    const struct object *object;
    struct code *code;
    struct table definitions;
};

struct sizing {
    enum size_rule rule;
    uint64_t variable;
};

static const struct sizing unrecognised = {SIZE_REQUESTED, 0};

static const char *const jemalloc_prefixes[] = {"", "je_", "_rjem_"};
static const char *const jemalloc_functions[] = {"nallocx", "mallocx", "calloc"};
static const char *const other_functions[] = {"malloc_usable_size",  "tc_version", "tc_malloc",
                                              "tc_nallocx",          "mi_version", "mi_usable_size",
                                              TCMALLOC_SIZE_MAP_INIT};

static const struct decoded_function *function_named(const struct subject *subject,
                                                     const char *prefix, const char *name)
{
    const struct symbol_definition *found =
        table_find(&subject->definitions, linkage_key(prefix, name));

    return found ? code_function_at(subject->code, found->address) : NULL;
}

/* It reads the word before the block, masks its three flags, and tests two of them. The two layouts
 * of mapped chunks are told apart by each chunk itself. */
static struct sizing recognise_glibc(const struct subject *subject)
{
    return function_uses_all(function_named(subject, "", "malloc_usable_size"), CONSTANTS(-8, 2, 1))
               ? (struct sizing){SIZE_GLIBC, 0}
               : unrecognised;
}

/* The allocator of 1.2.1 and later takes a slot's index and offset from the block's header. */
static struct sizing recognise_musl(const struct subject *subject)
{
    return function_uses_all(function_named(subject, "", "malloc_usable_size"),
                             CONSTANTS(31, 0xffff, -3))
               ? (struct sizing){SIZE_MUSL, 0}
               : unrecognised;
}

/* ---- jemalloc ---- */

/* Its functions compare a size with the largest small class, which gives the page size, and its
 * class with the last. A quantum of 8 adds the classes 24, 40 and 56. */
#define JEMALLOC_LARGEST_SMALL 14336
#define JEMALLOC_LAST_CLASS 231
#define JEMALLOC_LAST_CLASS_8 (JEMALLOC_LAST_CLASS + 3)
/* From a comparison, past its branch, to the test that follows. */
#define JEMALLOC_OPTION_REACH 3

/* The option disable_large_size_classes starts as true, and nallocx tests it as soon as it has
 * found a size to be large. The functions that allocate have other variables of that kind. */
static uint64_t find_jemalloc_option(const struct subject *subject,
                                     const struct decoded_function *nallocx)
{
    uint64_t option = 0;
    size_t reach = 0;

    array_each (instruction, &nallocx->instructions) {
        uint64_t variable = reach ? instruction_variable(subject->object, instruction) : 0;

        if (variable && variable_initial_byte(subject->object, variable) == 1) {
            if (option && option != variable)
                return 0;
            option = variable;
        }
        reach -= reach > 0;
        if (instruction->immediate - JEMALLOC_LARGEST_SMALL <= 1)
            reach = JEMALLOC_OPTION_REACH;
    }
    return option;
}

static struct sizing recognise_jemalloc(const struct subject *subject)
{
    bool quantum_16 = false, quantum_8 = false;
    uint64_t option = 0;

    for (size_t i = 0; i < COUNT_OF(jemalloc_prefixes); i++) {
        const struct decoded_function *nallocx =
            function_named(subject, jemalloc_prefixes[i], "nallocx");

        for (size_t j = 0; j < COUNT_OF(jemalloc_functions); j++) {
            const struct decoded_function *function =
                function_named(subject, jemalloc_prefixes[i], jemalloc_functions[j]);
            bool has_pages = function_uses(function, JEMALLOC_LARGEST_SMALL);

            quantum_16 |= has_pages && function_uses(function, JEMALLOC_LAST_CLASS);
            quantum_8 |= has_pages && function_uses(function, JEMALLOC_LAST_CLASS_8);
        }
        if (nallocx)
            option = find_jemalloc_option(subject, nallocx);
    }
    if (quantum_16 == quantum_8)
        return unrecognised;

    if (rodata_holds(subject->object, TEXTS("5.3.1-0-g")))
        return option ? (struct sizing){quantum_8 ? SIZE_JEMALLOC_PAGES_8 : SIZE_JEMALLOC_PAGES,
                                        option}
                      : unrecognised;
    /* Rust's tikv-jemalloc-sys is one commit past the release. */
    if (rodata_holds(subject->object, TEXTS("5.3.0-0-g", "5.3.0-1-g")))
        return (struct sizing){quantum_8 ? SIZE_JEMALLOC_8 : SIZE_JEMALLOC, 0};
    if (rodata_holds(subject->object,
                     TEXTS("5.2.1-0-g", "5.2.0-0-g", "5.1.0-0-g", "5.0.1-0-g", "5.0.0-0-g")))
        return (struct sizing){quantum_8 ? SIZE_JEMALLOC_5_2_8 : SIZE_JEMALLOC_5_2, 0};
    return unrecognised;
}

/* ---- gperftools ---- */

/* tc_nallocx looks a size up in the table, and names no other variable. The debugging library,
 * whose blocks have the requested size, does not look classes up in tc_malloc. */
static struct sizing recognise_tcmalloc(const struct subject *subject)
{
    const struct decoded_function *version = function_named(subject, "", "tc_version");
    const struct decoded_function *lookup = function_named(subject, "", "tc_nallocx");
    const struct decoded_function *init = function_named(subject, "", TCMALLOC_SIZE_MAP_INIT);
    uint64_t table = function_only_variable(subject->object, lookup);

    if (!table || !function_uses(version, 2) || !function_uses(init, TCMALLOC_PAGE) ||
        !function_uses_all(lookup, CONSTANTS(TCMALLOC_FINE_SIZES, TCMALLOC_LARGEST_CLASS,
                                             TCMALLOC_COARSE_BIAS, TCMALLOC_CLASS_SIZES)) ||
        !function_uses_all(function_named(subject, "", "tc_malloc"),
                           CONSTANTS(TCMALLOC_FINE_SIZES, TCMALLOC_LARGEST_CLASS)))
        return unrecognised;
    if (function_uses_any(version, CONSTANTS(9, 10)))
        return (struct sizing){SIZE_TCMALLOC, table};
    if (!function_uses(init, TCMALLOC_LEAST_PAGES))
        return unrecognised;
    if (function_uses_any(version, CONSTANTS(11, 12, 13, 14, 15, 16, 17)))
        return (struct sizing){SIZE_TCMALLOC_2_11, table};
    return function_uses(version, 18) ? (struct sizing){SIZE_TCMALLOC_2_18, table} : unrecognised;
}

/* ---- mimalloc ---- */

/* Secure and debugging builds end each block with padding, which takes more code to decode. */
static bool mimalloc_3_reads(const struct subject *subject, const struct decoded_function *usable,
                             const int32_t *needed, const int32_t *allowed)
{
    return function_uses_all(usable, needed) &&
           function_uses_only(subject->object, usable, allowed) &&
           !rodata_holds(subject->object, TEXTS("buffer overflow in heap block"));
}

#define PAGE_MAP_WALK \
    MIMALLOC_3_MAP_SHIFT, MIMALLOC_SLICE_SHIFT, MIMALLOC_3_SUBMAP_MASK, MIMALLOC_3_BLOCK_SIZE
#define ALIGNED_MAP_WALK \
    -(int32_t)MIMALLOC_3_6_REGION, 9, 0x7ff80, MIMALLOC_3_6_BLOCK_SIZE, MIMALLOC_3_FIRST_BLOCK
#define HAS_ALIGNED_BLOCKS 2 /* a flag of the page */

static struct sizing recognise_mimalloc(const struct subject *subject)
{
    const struct decoded_function *version = function_named(subject, "", "mi_version");
    const struct decoded_function *usable = function_named(subject, "", "mi_usable_size");

    /* Secure and debugging builds of this one have larger descriptors. */
    if (function_uses(version, 209) &&
        function_uses_all(usable, CONSTANTS(-(int32_t)MIMALLOC_SEGMENT, MIMALLOC_DESCRIPTORS,
                                            MIMALLOC_DESCRIPTORS + MIMALLOC_SLICE_BACK,
                                            MIMALLOC_PAGE_BLOCK_SIZE)))
        return (struct sizing){SIZE_MIMALLOC, 0};
    if (function_uses(version, 30600) &&
        mimalloc_3_reads(subject, usable, CONSTANTS(ALIGNED_MAP_WALK),
                         CONSTANTS(ALIGNED_MAP_WALK, -1)))
        return (struct sizing){SIZE_MIMALLOC_3_6, 0};

    /* The number has had three formats, of which 3010 is 3.0.10. */
    bool by_address =
        function_uses_any(version, CONSTANTS(301, 302, 303, 306, 308, 309, 3010, 3011, 3012, 314,
                                             315, 316, 3206, 3207, 3208, 30300, 30301, 30302));
    bool by_words = function_uses_any(version, CONSTANTS(30400, 30401, 30403));
    uint64_t map = function_only_variable(subject->object, usable);
    if ((by_address || by_words) && map &&
        mimalloc_3_reads(subject, usable, CONSTANTS(PAGE_MAP_WALK),
                         CONSTANTS(PAGE_MAP_WALK, MIMALLOC_3_FIRST_BLOCK, HAS_ALIGNED_BLOCKS)))
        return (struct sizing){by_words ? SIZE_MIMALLOC_3_4 : SIZE_MIMALLOC_3, map};
    return unrecognised;
}

static const struct recogniser {
    const char *allocator;
    struct sizing (*recognise)(const struct subject *subject);
} recognisers[] = {
    {"glibc", recognise_glibc},       {"musl", recognise_musl},
    {"jemalloc", recognise_jemalloc}, {"tcmalloc", recognise_tcmalloc},
    {"mimalloc", recognise_mimalloc},
};
_Static_assert(COUNT_OF(recognisers) == BUILD_RECOGNISERS, "each has a place in `rules`");

static struct table wanted_names(void)
{
    struct table wanted = TABLE_OF(bool);
    for (size_t i = 0; i < COUNT_OF(jemalloc_prefixes); i++)
        for (size_t j = 0; j < COUNT_OF(jemalloc_functions); j++)
            table_put(&wanted, linkage_key(jemalloc_prefixes[i], jemalloc_functions[j]));
    for (size_t i = 0; i < COUNT_OF(other_functions); i++)
        table_put(&wanted, linkage_key("", other_functions[i]));
    for (size_t i = 0; i < failure_handler_count; i++)
        table_put(&wanted, linkage_key("", failure_handlers[i]));
    return wanted;
}

struct build build_examine(const struct object *object, struct code *code)
{
    struct build build = {.handlers = TABLE_OF(bool)};
    struct table wanted = wanted_names();
    struct subject subject = {object, code, linkage_definitions(object, &wanted)};

    for (size_t i = 0; i < COUNT_OF(recognisers); i++) {
        struct sizing sizing = recognisers[i].recognise(&subject);

        /* A file's exits have room for one variable, so a second allocator goes without. */
        if (sizing.variable && build.variable)
            sizing = unrecognised;
        build.rules[i] = sizing.rule;
        build.variable |= sizing.variable;
    }
    for (size_t i = 0; i < failure_handler_count; i++) {
        const struct symbol_definition *handler =
            table_find(&subject.definitions, linkage_key("", failure_handlers[i]));
        if (handler)
            table_put(&build.handlers, handler->address);
    }
    table_free(&subject.definitions);
    table_free(&wanted);
    return build;
}

void build_free(struct build *build)
{
    table_free(&build->handlers);
}

enum size_rule build_size_rule(const struct build *build, const struct allocator *allocator)
{
    for (size_t i = 0; i < COUNT_OF(recognisers); i++)
        if (build->rules[i] != SIZE_REQUESTED &&
            strcmp(recognisers[i].allocator, allocator->name) == 0)
            return build->rules[i];
    return allocator->size_rule;
}
