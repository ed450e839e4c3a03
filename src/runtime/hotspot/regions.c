#include "runtime/hotspot/regions.h"

#include "binary/elf/symbols.h"
#include "runtime/hotspot/page_cache.h"
#include "runtime/managed.h"

#include <stdlib.h>
#include <string.h>

/* The JVM's tables leave metaspace out. From 16 on it has two contexts, each with a name and a list
 * of the nodes that it has reserved. Only the symbol table has their addresses. */
#define METASPACE_SYMBOL "_ZN9metaspace16MetaspaceContext23_nonclass_space_contextE"
#define CLASS_SPACE_SYMBOL "_ZN9metaspace16MetaspaceContext20_class_space_contextE"
#define CONTEXT_LIST 8
#define LIST_FIRST_NODE 16
#define NODE_START 8
#define NODE_BYTES 16
#define NODE_ALIGNMENT (1U << 20)
#define MOST_NODES 4096

static const char *const root_fields[] = {
    [JVM_HEAP] = "Universe::_collectedHeap",
    [JVM_CODE_START] = "CodeCache::_low_bound",
    [JVM_CODE_END] = "CodeCache::_high_bound",
    [JVM_ARCHIVE_START] = "MetaspaceObj::_shared_metaspace_base",
    [JVM_ARCHIVE_END] = "MetaspaceObj::_shared_metaspace_top",
};

struct region_search {
    const struct jvm_roots *roots;
    uint64_t bias;
    const struct runtime_memory *memory;
    struct jvm_regions *out;
};

static uint64_t root_word(const struct region_search *search, enum jvm_root root)
{
    uint64_t address = search->roots->addresses[root];

    return address ? runtime_word(search->memory, address + search->bias) : 0;
}

static void add_region(const struct region_search *search, uint64_t start, uint64_t end,
                       enum memory_part part)
{
    if (start && start < end && (start | end) % MIN_PAGE_SIZE == 0)
        *array_add(&search->out->list) = (struct jvm_region){start, end, part};
}

static void add_metaspace(const struct region_search *search, enum jvm_root root)
{
    const struct runtime_memory *memory = search->memory;
    uint64_t context = root_word(search, root);
    char name[VM_NAME_BYTES];

    if (!vm_name_read(memory, runtime_word(memory, context), name) || !strstr(name, "class-space"))
        return;

    uint64_t node =
        runtime_word(memory, runtime_word(memory, context + CONTEXT_LIST) + LIST_FIRST_NODE);
    for (unsigned i = 0; node && i < MOST_NODES; i++, node = runtime_word(memory, node)) {
        uint64_t start = runtime_word(memory, node + NODE_START);
        uint64_t bytes = runtime_word(memory, node + NODE_BYTES);

        if ((start | bytes) % NODE_ALIGNMENT == 0)
            add_region(search, start, start + bytes, PART_METASPACE);
    }
}

void jvm_regions_read(const struct jvm_roots *roots, uint64_t bias,
                      const struct runtime_memory *memory, struct jvm_regions *out)
{
    struct region_search search = {roots, bias, memory, out};
    uint64_t heap = root_word(&search, JVM_HEAP);
    uint64_t start = runtime_word(memory, heap + roots->heap_start);

    add_region(&search, start, start + 8 * runtime_word(memory, heap + roots->heap_words),
               PART_JAVA_HEAP);
    add_region(&search, root_word(&search, JVM_CODE_START), root_word(&search, JVM_CODE_END),
               PART_CODE_CACHE);
    add_region(&search, root_word(&search, JVM_ARCHIVE_START),
               (root_word(&search, JVM_ARCHIVE_END) + MIN_PAGE_SIZE - 1) & -(uint64_t)MIN_PAGE_SIZE,
               PART_METASPACE);
    add_metaspace(&search, JVM_METASPACE);
    add_metaspace(&search, JVM_CLASS_SPACE);
}

static void note_symbol(const struct elf_symbol *symbol, void *context)
{
    struct jvm_roots *roots = context;

    if (!strcmp(symbol->name, METASPACE_SYMBOL))
        roots->addresses[JVM_METASPACE] = symbol->address;
    else if (!strcmp(symbol->name, CLASS_SPACE_SYMBOL))
        roots->addresses[JVM_CLASS_SPACE] = symbol->address;
}

/* NULL if the JVM has yet to make its heap, since its tables may not be filled in before that. */
static struct jvm_roots *find_roots(struct loaded_file file, const struct runtime_memory *memory)
{
    struct jvm_roots roots = {0};
    struct vm_symbols symbols;

    if (!vm_symbols_find(file, &symbols))
        return memory_copy(&roots, sizeof(roots));

    struct vm_structs structs = vm_structs_read(&symbols, memory);
    uint64_t reserved = vm_structs_get(&structs, "CollectedHeap::_reserved");
    for (size_t i = 0; i < COUNT_OF(root_fields); i++)
        if (vm_structs_find(&structs, root_fields[i], &roots.addresses[i]))
            roots.addresses[i] -= file.bias;
    roots.heap_start = reserved + vm_structs_get(&structs, "MemRegion::_start");
    roots.heap_words = reserved + vm_structs_get(&structs, "MemRegion::_word_size");
    vm_structs_free(&structs);
    if (!reserved || !runtime_word(memory, roots.addresses[JVM_HEAP] + file.bias))
        return NULL;
    symbols_each(file.object, SYMBOLS_SYMTAB, SYMBOL_VARIABLE, note_symbol, &roots);
    return memory_copy(&roots, sizeof(roots));
}

void jvm_regions_of_image(struct process_image *image, struct jvm_regions *out)
{
    struct scanned_memory_reader reader = scanned_memory_of(image);

    array_each (file, &image->files) {
        struct loaded_module *module = file->module;

        if (managed_runtime_in(module) != RUNTIME_JAVA)
            continue;
        if (!module->jvm_roots) {
            struct page_cache *cache = page_cache_new(&reader.memory);

            module->jvm_roots =
                find_roots((struct loaded_file){module->object, file->bias}, &cache->memory);
            free(cache);
        }
        if (module->jvm_roots)
            jvm_regions_read(module->jvm_roots, file->bias, &reader.memory, out);
    }
}
