#include "runtime/hotspot/names.h"

#include "runtime/hotspot/method.h"
#include "runtime/hotspot/nmethod.h"

#include <stdlib.h>
#include <string.h>

/* Beyond this, all is forgotten and read again as it is needed. */
#define MOST_BYTES (16U << 20)
#define ENTRY_BYTES 128
#define DEEPEST_INLINING 256

struct method_line {
    const struct java_method *method;
    uint32_t line;
};

struct known_nmethod {
    struct nmethod nmethod;
    struct table methods; /* struct java_method * by address */
};

struct naming_run {
    struct java_names *names;
    const struct hotspot *jvm;
    struct hotspot_walker walker;
    struct java_frames *out;
};

static void *remember(struct naming_run *run, struct table *table, uint64_t key, size_t size)
{
    table->value_size = size;
    run->names->bytes += ENTRY_BYTES;
    return table_put(table, key);
}

static uint64_t method_key(uint64_t address, uint64_t class)
{
    return hash_bytes(&address, sizeof(address), class);
}

/* The method that is at the address now, or NULL. */
static const struct java_method *method_at(struct naming_run *run, uint64_t address,
                                           uint64_t *class)
{
    uint64_t constants = hotspot_walker_read_method(&run->walker, address, class);
    struct java_method **known = table_find(&run->names->methods, method_key(address, *class));
    struct java_method method;

    if (!constants)
        return NULL;
    if (known)
        return *known;
    if (!java_method_read(run->jvm, &run->walker, address, constants, &method))
        return NULL;
    run->names->bytes += sizeof(method) + 2 * strlen(method.name) + method.lines_size;
    known = remember(run, &run->names->methods, method_key(address, *class),
                     sizeof(struct java_method *));
    return *known = memory_copy(&method, sizeof(method));
}

static void add_frame(struct naming_run *run, struct method_line place)
{
    if (!place.method)
        array_add(&run->out->list)->function = UNKNOWN_JAVA_METHOD;
    else if (!place.method->is_hidden)
        *array_add(&run->out->list) =
            (struct java_frame){place.method->name, place.method->file, place.line};
}

static struct method_line interpreted_place(struct naming_run *run, uint64_t word)
{
    uint64_t address = (word ^ TAGGED(TAG_JAVA_METHOD, 0)) >> HOTSPOT_INDEX_BITS << 3;
    uint64_t class = hotspot_is_archived(&run->jvm->layout, address) ? 0 : run->out->class;
    struct java_method **known = table_find(&run->names->methods, method_key(address, class));
    uint64_t present = class;
    const struct java_method *method = known ? *known : method_at(run, address, &present);

    if (!method || present != class)
        return (struct method_line){0};

    uint32_t index = word & HOTSPOT_INDEX_MASK;
    return (struct method_line){
        method, java_method_line(method, run->jvm->version,
                                 index == HOTSPOT_INDEX_MASK ? NO_BYTECODE : index)};
}

static bool finds_nmethod(struct naming_run *run, uint64_t address, uint32_t id)
{
    return hotspot_walker_find_blob(&run->walker, address) &&
           hotspot_walker_compile_id(&run->walker) == id;
}

static struct known_nmethod *nmethod_of(struct naming_run *run, uint64_t address, uint32_t id)
{
    struct known_nmethod *known = table_find(&run->names->compiled, id);
    struct nmethod nmethod;

    if (known || !finds_nmethod(run, address, id) ||
        !nmethod_read(run->jvm, &run->walker, &nmethod))
        return known;
    run->names->bytes += nmethod.size;
    known = remember(run, &run->names->compiled, id, sizeof(*known));
    known->nmethod = nmethod;
    return known;
}

/* Compiled code is freed when a class that it has inlined is unloaded. So while it is there, the
 * addresses in its tables are those of its methods. */
static const struct java_method *inlined_method(struct naming_run *run, struct known_nmethod *known,
                                                uint32_t id, uint64_t address)
{
    const struct java_method **found = table_find(&known->methods, address);
    uint64_t class;

    if (found)
        return *found;

    const struct java_method *method = method_at(run, address, &class);
    if (!method || !finds_nmethod(run, known->nmethod.code_start, id))
        return NULL;
    found = remember(run, &known->methods, address, sizeof(struct java_method *));
    return *found = method;
}

/* What was inlined there is not known either. */
static void add_unknown_code(struct naming_run *run)
{
    array_add(&run->out->list);
    add_frame(run, (struct method_line){0});
}

static void add_compiled(struct naming_run *run, uint64_t address, uint32_t id, bool is_interrupted)
{
    struct known_nmethod *known = nmethod_of(run, address - !is_interrupted, id);

    if (!known) {
        add_unknown_code(run);
        return;
    }

    const struct nmethod *nmethod = &known->nmethod;
    struct nmethod_scope scope = {.method = nmethod->method,
                                  .index = address < nmethod->frame_complete ? 0 : NO_BYTECODE,
                                  .caller =
                                      nmethod_scope_at(run->jvm, nmethod, address, is_interrupted)};
    do {
        if (scope.caller && (run->out->list.count >= DEEPEST_INLINING ||
                             !nmethod_scope_read(run->jvm, nmethod, scope.caller, &scope))) {
            add_unknown_code(run);
            return;
        }

        struct method_line place = {inlined_method(run, known, id, scope.method), 0};
        if (place.method)
            place.line = java_method_line(place.method, run->jvm->version, scope.index);
        add_frame(run, place);
    } while (scope.caller);
}

static const char *stub_name(struct naming_run *run, uint64_t word, uint64_t address)
{
    char **known = table_find(&run->names->stubs, word), name[VM_NAME_BYTES];

    if (known)
        return *known;
    if (!finds_nmethod(run, address, 0) ||
        !vm_name_read(run->walker.memory,
                      hotspot_walker_field(&run->walker, run->jvm->layout.blob_name, 8), name))
        return "[stub]";
    known = remember(run, &run->names->stubs, word, sizeof(*known));
    return *known = text_format("[stub: %s]", name);
}

void java_names_of(struct java_names *names, const struct hotspot *jvm,
                   const struct runtime_memory *memory, uint64_t word, struct java_frames *out)
{
    struct naming_run run = {names, jvm, {.memory = memory, .state.layout = jvm->layout}, out};
    uint64_t address = jvm->layout.code_start + (uint32_t)word;
    uint32_t id = word >> HOTSPOT_COMPILE_ID_SHIFT & HOTSPOT_COMPILE_ID_MASK;

    if (names->bytes > MOST_BYTES)
        java_names_free(names);
    out->list.count = 0;
    if (TAG_OF(word) == TAG_JAVA_CLASS)
        out->class = word;
    else if (TAG_OF(word) == TAG_JAVA_METHOD)
        add_frame(&run, interpreted_place(&run, word));
    else if (id)
        add_compiled(&run, address, id, word & HOTSPOT_INTERRUPTED);
    else
        array_add(&out->list)->function = stub_name(&run, word, address);
}

void java_names_free(struct java_names *names)
{
    table_each (slot, &names->methods) {
        struct java_method *method = *(struct java_method **)table_value(&names->methods, slot);

        java_method_free(method);
        free(method);
    }
    table_each (slot, &names->compiled) {
        struct known_nmethod *known = table_value(&names->compiled, slot);

        nmethod_free(&known->nmethod);
        table_free(&known->methods);
    }
    table_each (slot, &names->stubs)
        free(*(char **)table_value(&names->stubs, slot));
    table_free(&names->methods);
    table_free(&names->compiled);
    table_free(&names->stubs);
    names->bytes = 0;
}
