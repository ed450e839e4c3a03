/* jemalloc 5, also with a prefix as in Redis and Rust. */
#include "allocator/jemalloc/jemalloc.h"

#include "allocator/jemalloc/walker.h"
#include "binary/code/constants.h"
#include "bpf/allocator/jemalloc.h"

static const struct entry_point slow_paths[] = {
    SLOW_PATH("je_malloc_default"),
    SLOW_PATH("je_free_default"),
    SLOW_PATH("je_sdallocx_default"),
    {0},
};

static const struct allocator_variant variants[] = {
    {"", "mallctl", MARKER_ANY, {C_LISTS, mallocx_entry_points, cxx_entry_points}},
    {"je_", "malloc", MARKER_ANY, {C_LISTS, mallocx_entry_points}},
    {"_rjem_", "malloc", MARKER_ANY, {C_LISTS, mallocx_entry_points}},
    /* Its operators take no prefix. The marker is their slow path, which 5.3.1 renamed. */
    {"", "_Z13fallback_implILb0EEPvm", MARKER_ANY, {cxx_entry_points}},
    {"", "_Z15fallbackNewImplILb0EEPvm", MARKER_ANY, {cxx_entry_points}},
    {0},
};

#define SIZING_FUNCTIONS TEXTS("nallocx", "mallocx", "calloc")

/* Its functions compare a size with the largest small class, which gives the page size, and its
 * class with the last. A quantum of 8 adds the classes 24, 40 and 56. */
#define LARGEST_SMALL(build) ((int32_t)jemalloc_page_of(build) * 7 / 2)
#define LAST_CLASS 231
#define LAST_CLASS_8 (LAST_CLASS + 3)
/* From a comparison's constant, past its branch, to the test that follows. */
#define OPTION_REACH 4

/* The option disable_large_size_classes starts as true, and nallocx tests it as soon as it has
 * found a size to be large. The functions that allocate have other variables of that kind. */
static uint64_t find_option(const struct examined_file *file,
                            const struct decoded_function *nallocx, unsigned build)
{
    uint64_t option = 0;
    size_t reach = 0;

    array_each (instruction, &nallocx->instructions) {
        uint64_t variable = reach ? instruction_variable(file->object, instruction) : 0;

        /* It may take the address of a group of variables, of which the next one picks one. */
        if (variable && instruction->takes_target &&
            instruction + 1 < nallocx->instructions.items + nallocx->instructions.count)
            variable += instruction[1].displacement;
        if (variable && variable_initial_byte(file->object, variable) == 1) {
            if (option && option != variable)
                return 0;
            option = variable;
        }
        reach -= reach > 0;
        if (instruction->immediate - (uint32_t)LARGEST_SMALL(build) <= 1)
            reach = OPTION_REACH;
    }
    return option;
}

static bool has_classes_of(const struct examined_file *file, unsigned build)
{
    texts_each (prefix, JEMALLOC_PREFIXES)
        texts_each (name, SIZING_FUNCTIONS)
            if (function_uses_all(examined_function(file, *prefix, *name),
                                  CONSTANTS(LARGEST_SMALL(build), build & JEMALLOC_QUANTUM_8
                                                                      ? LAST_CLASS_8
                                                                      : LAST_CLASS)))
                return true;
    return false;
}

static struct build_sizing recognise(const struct examined_file *file)
{
    static const unsigned pages[] = {0, JEMALLOC_PAGE_16K, JEMALLOC_PAGE_64K};
    unsigned found = 0, matches = 0;
    uint64_t option = 0;

    for (size_t i = 0; i < 2 * COUNT_OF(pages); i++) {
        unsigned build = pages[i / 2] | (i % 2 ? JEMALLOC_QUANTUM_8 : 0);

        if (has_classes_of(file, build)) {
            found = build;
            matches++;
        }
    }
    if (matches != 1)
        return UNRECOGNISED_BUILD;

    if (rodata_holds(file->object, TEXTS("5.3.1-0-g"))) {
        texts_each (prefix, JEMALLOC_PREFIXES) {
            const struct decoded_function *nallocx = examined_function(file, *prefix, "nallocx");

            option = nallocx ? find_option(file, nallocx, found) : option;
        }
        return option ? (struct build_sizing){SIZE_JEMALLOC + (found | JEMALLOC_HAS_OPTION), option}
                      : UNRECOGNISED_BUILD;
    }
    /* Rust's tikv-jemalloc-sys is one commit past the release. */
    if (rodata_holds(file->object, TEXTS("5.3.0-0-g", "5.3.0-1-g")))
        return (struct build_sizing){SIZE_JEMALLOC + found, 0};
    if (rodata_holds(file->object,
                     TEXTS("5.2.1-0-g", "5.2.0-0-g", "5.1.0-0-g", "5.0.1-0-g", "5.0.0-0-g")))
        return (struct build_sizing){SIZE_JEMALLOC + (found | JEMALLOC_BEFORE_5_3), 0};
    return UNRECOGNISED_BUILD;
}

const struct allocator jemalloc_allocator = {
    .name = "jemalloc",
    .variants = variants,
    .recognise = recognise,
    .examined_functions = SIZING_FUNCTIONS,
    .walker = &jemalloc_walker,
    .symbol_prefixes = TEXTS("je_", "rjem_", "fallback_impl", "fallbackNewImpl"),
    .slow_paths = slow_paths,
    .libraries = TEXTS("libjemalloc"),
    .library_functions = TEXTS("*"),
    .linked_functions = TEXTS("*allocx"),
};
