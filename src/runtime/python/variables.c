#include "runtime/python/variables.h"

#include "model/python_library.h"
#include "runtime/python/containers.h"
#include "runtime/python/frames.h"
#include "runtime/python/objects.h"
#include "runtime/python/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MOST_GLOBALS (1U << 19)
#define MOST_ENTRIES (1U << 16)
#define MOST_INTERPRETERS 16
#define MOST_FRAMES 4096
#define MOST_FRAME_LOCALS 64
#define MOST_LOCALS (1U << 14)
/* The import system sets `__file__` before the script runs. */
#define ENTRIES_BEFORE_FILE 16

#define DICT_VALUES 40
#define MODULE_DICT 16
#define CELL_VALUE 16
#define CELL_TYPE "cell"

struct dict_item {
    uint64_t key;
    uint64_t value;
};

struct dict_items {
    ARRAY(struct dict_item) list;
};

/* In the order of their insertion. Takes the entries that it reads from `*left`. */
static struct dict_items dict_read(const struct python *python, const struct runtime_memory *memory,
                                   uint64_t dict, size_t *left)
{
    struct dict_items items = {0};

    if (!*left || !(python_flags_of(memory, dict) & TYPE_IS_DICT) ||
        runtime_word(memory, dict + DICT_VALUES))
        return items;

    struct python_contents entries = python_contents_of(python, memory, dict, TYPE_IS_DICT);
    size_t count = MIN(MIN(entries.count, MOST_ENTRIES), *left);
    uint64_t *words = memory_new(count * entries.words + 1, sizeof(*words));
    *left -= count;
    if (memory->read(memory, entries.first, words, count * entries.words * sizeof(*words))) {
        for (const uint64_t *end = words + entries.words; count--; end += entries.words)
            if (end[-2] && end[-1])
                *array_add(&items.list) = (struct dict_item){end[-2], end[-1]};
    }
    free(words);
    return items;
}

static bool text_is(const struct python *python, const struct runtime_memory *memory,
                    uint64_t address, const char *wanted)
{
    char *text = runtime_word(memory, address + PYTHON_LENGTH) == strlen(wanted)
                     ? python_text(python, memory, address)
                     : NULL;
    bool is_same = text && !strcmp(text, wanted);

    free(text);
    return is_same;
}

/* A module without a file is built in. */
static bool is_library(const struct python *python, const struct runtime_memory *memory,
                       uint64_t file)
{
    char *path = python_text(python, memory, file);
    bool is = !path || python_file_is_library(path);

    free(path);
    return is;
}

struct global_search {
    const struct python *python;
    const struct runtime_memory *memory;
    size_t entries_left;
    uint64_t file_key; /* the one str "__file__", once it has been seen */
    struct python_variables found;
};

static uint64_t file_among(struct global_search *search, const struct dict_items *items)
{
    for (size_t i = 0; i < MIN(items->list.count, ENTRIES_BEFORE_FILE); i++) {
        const struct dict_item *item = &items->list.items[i];

        if (!search->file_key && text_is(search->python, search->memory, item->key, "__file__"))
            search->file_key = item->key;
        if (item->key == search->file_key)
            return item->value;
    }
    return 0;
}

static void add_module(struct global_search *search, struct dict_item module, bool is_main)
{
    struct dict_items items =
        dict_read(search->python, search->memory,
                  runtime_word(search->memory, module.value + MODULE_DICT), &search->entries_left);
    uint64_t file = file_among(search, &items);
    struct python_variable variable = {
        .scope = is_main && file ? file : module.key,
        .kind = is_main && file ? SCOPE_SCRIPT : SCOPE_MODULE,
        .is_of_library = !is_main && is_library(search->python, search->memory, file)};

    array_each (item, &items.list) {
        variable.name = item->key;
        variable.value = item->value;
        *array_add(&search->found.list) = variable;
    }
    array_free(&items.list);
}

/* A module moves to the end of `sys.modules` once it has been run. Only __main__ does not. */
static void add_modules(struct global_search *search, uint64_t dict)
{
    struct dict_items modules =
        dict_read(search->python, search->memory, dict, &search->entries_left);
    uint64_t main = 0;

    array_each (module, &modules.list)
        if (!main && text_is(search->python, search->memory, module->key, "__main__"))
            main = module->value;
    array_each (module, &modules.list)
        if (module->value != main)
            add_module(search, *module, false);
    array_each (module, &modules.list) {
        if (module->value == main) {
            add_module(search, *module, true);
            break;
        }
    }
    array_free(&modules.list);
}

struct python_variables python_globals(const struct python *python,
                                       const struct runtime_memory *memory)
{
    struct global_search search = {python, memory, .entries_left = MOST_GLOBALS};
    uint64_t interpreter = runtime_word(memory, python->layout.interpreters);

    for (int i = 0; interpreter && i < MOST_INTERPRETERS; i++) {
        add_modules(&search,
                    runtime_word(memory, interpreter + python->offsets.interpreter_modules));
        interpreter = runtime_word(memory, interpreter + python->layout.interpreter_next);
    }
    return search.found;
}

static void add_frame(const struct python *python, const struct runtime_memory *memory,
                      uint64_t frame, uint64_t code, struct python_variables *out)
{
    uint64_t tuple = runtime_word(memory, code + python->offsets.code_local_names);
    uint64_t names[MOST_FRAME_LOCALS], values[MOST_FRAME_LOCALS];
    uint64_t function = runtime_word(memory, code + python->layout.code_name);
    size_t count = MIN(runtime_word(memory, tuple + PYTHON_LENGTH), MOST_FRAME_LOCALS);

    if (!memory->read(memory, tuple + python->offsets.tuple_items, names, count * sizeof(*names)) ||
        !memory->read(memory, frame + python->offsets.frame_locals, values,
                      count * sizeof(*values)))
        return;

    bool is_of_library =
        count && is_library(python, memory, runtime_word(memory, code + python->layout.code_file));
    while (count--)
        *array_add(&out->list) = (struct python_variable){values[count] & ~7ULL, names[count],
                                                          function, SCOPE_FUNCTION, is_of_library};
}

/* A variable that an inner function uses too lies in a cell. */
static void open_cells(const struct python *python, const struct runtime_memory *memory,
                       struct python_variables *locals)
{
    struct table is_cell = TABLE_OF(bool); /* by type */

    array_each (local, &locals->list) {
        uint64_t address =
            local->value ? runtime_word(memory, local->value + PYTHON_TYPE_FIELD) : 0;
        bool *is = table_find(&is_cell, address);
        char name[sizeof(CELL_TYPE)];

        if (!is) {
            struct python_type type = python_type_read(python, memory, address);

            is = table_put(&is_cell, address);
            *is = type.layout && python_type_name(memory, &type, name, sizeof(name)) &&
                  !strcmp(name, CELL_TYPE);
        }
        if (*is)
            local->value = runtime_word(memory, local->value + CELL_VALUE);
    }
    table_free(&is_cell);
}

struct python_variables python_locals(const struct python *python,
                                      const struct runtime_memory *memory)
{
    struct python_walk walk = {.layout = python->layout};
    struct python_variables found = {0};
    unsigned threads_left = MAX_PYTHON_THREADS, frames_left = MOST_FRAMES;

    while (frames_left && python_walk_next_thread(&walk, memory, &threads_left))
        for (uint64_t frame = walk.frame; frames_left && python_walk_step(&walk, memory, 0);
             frame = walk.frame, frames_left--)
            if (walk.code && found.list.count < MOST_LOCALS)
                add_frame(python, memory, frame, walk.code, &found);
    open_cells(python, memory, &found);
    for (size_t low = 0, high = found.list.count; low + 1 < high--; low++) {
        struct python_variable swapped = found.list.items[low];

        found.list.items[low] = found.list.items[high];
        found.list.items[high] = swapped;
    }
    return found;
}

static const char *module_of_script(char *path)
{
    char *file = basename(path), *ending = strrchr(file, '.');

    if (ending && !strcmp(ending, ".py"))
        *ending = '\0';
    return *file ? file : "__main__";
}

char *python_variable_name(const struct python *python, const struct runtime_memory *memory,
                           const struct python_variable *variable)
{
    char *scope = python_text(python, memory, variable->scope);
    char *name = python_text(python, memory, variable->name), *text = NULL;

    if (scope && name)
        text =
            text_format("%s.%s%s", variable->kind == SCOPE_SCRIPT ? module_of_script(scope) : scope,
                        variable->kind == SCOPE_FUNCTION ? "<locals>." : "", name);
    free(scope);
    free(name);
    return text;
}
