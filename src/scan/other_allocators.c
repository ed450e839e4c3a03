#include "scan/other_allocators.h"

#include "allocator/allocators.h"
#include "allocator/detect/resolve.h"
#include "runtime/managed.h"

#include <string.h>

struct file_fact {
    bool has_allocator_been_sought;
    const struct allocator *allocator; /* whose malloc it defines, or NULL */
};

static struct file_fact *fact_of(struct file_facts *facts, const struct image_file *file)
{
    facts->by_module.value_size = sizeof(struct file_fact);
    return table_put(&facts->by_module, file->module->id);
}

static const struct allocator *allocator_in(struct file_facts *facts, const struct image_file *file)
{
    struct file_fact *fact = fact_of(facts, file);

    if (!fact->has_allocator_been_sought) {
        struct entry_bindings bindings = resolve_entry_points(&file->module->object, 1);

        array_each (binding, &bindings.list)
            if (!fact->allocator && !strcmp(binding->entry->name, "malloc"))
                fact->allocator = binding->allocator;
        array_free(&bindings.list);
        fact->has_allocator_been_sought = true;
    }
    return fact->allocator;
}

const char *image_runtime(const struct process_image *image)
{
    array_each (file, &image->files)
        if (managed_runtime_in(file->module) != RUNTIME_NONE)
            return runtime_words[file->module->runtime].name;
    return NULL;
}

/* A stripped file can define malloc with an allocator that only its walker recognises. */
static bool has_walked_a_replacement(const struct walks *walks)
{
    array_each (result, &walks->results)
        if (result->walk.is_found && strcmp(result->allocator->name, "glibc") &&
            result->allocator != &pymalloc_allocator)
            return true;
    return false;
}

/* A walker that finds nothing does not search a program's symbols to learn why. */
static bool is_overlooked(const struct walks *walks, const struct allocator *allocator)
{
    array_each (result, &walks->results)
        if (result->allocator == allocator && strcmp(allocator->name, "glibc"))
            return !result->walk.is_found && !*result->walk.gap;
    return false;
}

void other_allocators_note(struct file_facts *facts, const struct process_image *image,
                           const struct walks *walks, struct scan_summary *summary)
{
    size_t before = summary->notes.count;

    /* Their memory would be among the other mappings. */
    if (summary->depth != SCAN_PROC && summary->parts[PART_MAPPINGS] < summary->parts[PART_IN_USE])
        return;
    array_each (file, &image->files) {
        const struct allocator *allocator = allocator_in(facts, file);

        if (allocator == &unknown_allocator && !module_is_c_library(file->module) &&
            !has_walked_a_replacement(walks))
            scan_add_note(summary, SCAN_NOTE_GAP,
                          "%s has a malloc that scans do not know, so any memory that it maps "
                          "counts among the other mappings",
                          image_file_name(image, file->module->path));
        else if (allocator && allocator != &unknown_allocator && !allocator->walker)
            scan_add_note(summary, SCAN_NOTE_GAP,
                          "scans cannot read the heap of %s, so it counts among the other mappings",
                          allocator->name);
        /* Python has a mimalloc that it uses only if it is told to. */
        else if (allocator && is_overlooked(walks, allocator) &&
                 managed_runtime_in(file->module) != RUNTIME_PYTHON)
            scan_add_note(summary, SCAN_NOTE_GAP,
                          "no heap was found for the %s in %s: it has not been called, or scans do "
                          "not know its version or build",
                          allocator->name, image_file_name(image, file->module->path));
    }

    const char *runtime = image_runtime(image);
    if (runtime && !walks_python(walks) && !summary->parts[PART_JAVA_HEAP])
        scan_add_note(summary, SCAN_NOTE_GAP,
                      "the %s runtime keeps its objects in memory of its own, which counts among "
                      "the other mappings",
                      runtime);
    if (summary->depth == SCAN_PROC && !before && !summary->notes.count)
        scan_add_note(summary, SCAN_NOTE_GAP,
                      "no heap of glibc, jemalloc, tcmalloc or mimalloc was found: the process has "
                      "not called malloc, or has another allocator");
}

void file_facts_free(struct file_facts *facts)
{
    table_free(&facts->by_module);
}
