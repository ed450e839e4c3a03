#include "scan/names.h"

#include "binary/symbol/data_names.h"
#include "binary/symbol/debug_file.h"
#include "binary/symbol/name.h"
#include "binary/symbol/variables.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

/* Past this, the tables are dropped and read again as they are needed. */
#define MAX_TABLE_BYTES (24U << 20)
/* The names that were given out cannot be dropped, so past this there are no new ones. */
#define MAX_TEXTS (1U << 17)

struct scan_names {
    struct debug_store *store; /* or NULL */
    struct table variables;    /* of struct variables *, by the identity of a file */
    size_t table_bytes;
    struct table texts; /* of char *, by the hash of the mangled name */
};

/* The two words before the address that an object's first word holds, in the Itanium C++ ABI. */
struct vtable_prefix {
    uint64_t offset_to_top;
    uint64_t type_info; /* 0 in code that was compiled without RTTI */
};

struct type_info {
    uint64_t vtable;
    uint64_t name;
};

struct scan_names *scan_names_new(const struct debug_search *search)
{
    struct scan_names *names = memory_new(1, sizeof(*names));

    names->store = search ? debug_store_new(search) : NULL;
    names->variables = TABLE_OF(struct variables *);
    names->texts = TABLE_OF(char *);
    return names;
}

static void drop_tables(struct scan_names *names)
{
    table_each (slot, &names->variables)
        variables_free(*(struct variables **)table_value(&names->variables, slot));
    table_free(&names->variables);
    names->table_bytes = 0;
}

void scan_names_free(struct scan_names *names)
{
    if (!names)
        return;
    drop_tables(names);
    table_each (slot, &names->texts)
        free(*(char **)table_value(&names->texts, slot));
    table_free(&names->texts);
    debug_store_free(names->store);
    free(names);
}

/* It outlasts the object, so that no file has to stay open between scans. */
static uint64_t identity_of(const struct object *object)
{
    const char *build_id = object_build_id(object);
    struct stat status = {0};

    fstat(object_fd(object), &status);
    const uint64_t facts[] = {status.st_dev, status.st_ino, object_size(object),
                              (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
    return hash_bytes(build_id, strlen(build_id), hash_bytes(facts, sizeof(facts), 0));
}

/* The symbol holds until the next call. */
static struct variable variable_at(struct scan_names *names, const struct image_file *file,
                                   uint64_t address)
{
    const struct object *object = file->module->object;
    uint64_t identity = identity_of(object);
    struct variables **known = table_find(&names->variables, identity);

    if (!known) {
        struct object *debug = debug_file_find(object, names->store);

        if (names->table_bytes > MAX_TABLE_BYTES)
            drop_tables(names);
        known = table_put(&names->variables, identity);
        *known = variables_read(object, debug);
        names->table_bytes += variables_bytes(*known);
        object_release(debug);
    }
    return variables_at(*known, address - file->bias);
}

static const char *keep_readable(struct scan_names *names, const char *mangled, bool is_class)
{
    uint64_t key = hash_bytes(mangled, strlen(mangled), is_class);
    char **known = table_find(&names->texts, key);

    if (known || names->texts.count == MAX_TEXTS)
        return known ? *known : NULL;

    char *text = is_class ? short_name_of_class(mangled) : short_name_of_variable(mangled);
    if (text && !*text) {
        free(text);
        text = NULL;
    }
    return *(char **)table_put(&names->texts, key) = text;
}

struct named_global scan_names_global(struct scan_names *names, const struct image_file *file,
                                      uint64_t address)
{
    struct variable variable = variable_at(names, file, address);

    return (struct named_global){
        .name = variable.symbol ? keep_readable(names, variable.symbol, false) : NULL,
        .start = MAX(variable.start, file->start - file->bias) + file->bias,
        .end = MIN(variable.end, file->end - file->bias) + file->bias,
    };
}

/* Whether only the dynamic loader writes there. Without RELRO, a file does not say. */
static bool may_be_constant(const struct image_file *file, uint64_t address)
{
    const Elf64_Phdr *relro = object_segment(file->module->object, PT_GNU_RELRO);
    const Elf64_Phdr *segment = object_segment_at(file->module->object, address - file->bias);

    if (relro && address - file->bias - relro->p_vaddr < relro->p_memsz)
        return true;
    return segment && (!relro || !(segment->p_flags & PF_W));
}

static bool read_pair(struct process_image *image, uint64_t address, void *out)
{
    return address % sizeof(uint64_t) == 0 && image_file_at(image, address) &&
           !image_read_loaded(image, address, out, 2 * sizeof(uint64_t));
}

/* The bytes come from the file, so nothing that the process has written can end up in a report. */
static bool read_type_name(struct process_image *image, uint64_t address, char name[NAME_MAX_BYTES])
{
    const struct image_file *file = image_file_at(image, address);
    size_t got =
        file ? object_read_at(file->module->object, address - file->bias, name, NAME_MAX_BYTES) : 0;

    return memchr(name, '\0', got);
}

/* A type_info is itself an object, of a class such as __cxxabiv1::__si_class_type_info. Its vtable
 * is in the C++ runtime, and gets the benefit of the doubt if that cannot be read. */
static bool describes_class(struct process_image *image, const struct type_info *type)
{
    const struct maps_entry *mapping = image_mapping_at(image, type->vtable);
    struct vtable_prefix prefix;
    struct type_info own_type;
    char name[NAME_MAX_BYTES];

    if (!read_pair(image, type->vtable - sizeof(prefix), &prefix))
        return mapping && mapping->inode && type->vtable % sizeof(uint64_t) == 0;
    return !prefix.offset_to_top && read_pair(image, prefix.type_info, &own_type) &&
           read_type_name(image, own_type.name, name) && strstr(name, "class_type_info");
}

/* A class with virtual bases and no virtual functions has its address point at the vtable's end,
 * so the symbol is looked for just before it. */
static const char *class_by_symbol(struct scan_names *names, const struct image_file *file,
                                   uint64_t prefix_address)
{
    const char *symbol = variable_at(names, file, prefix_address).symbol;

    return symbol && text_starts_with(symbol, "_ZTV")
               ? keep_readable(names, symbol + strlen("_ZTV"), true)
               : NULL;
}

const char *scan_names_type(struct scan_names *names, struct process_image *image, uint64_t word)
{
    uint64_t address = word - sizeof(struct vtable_prefix);
    const struct image_file *file = image_file_at(image, address);
    struct vtable_prefix prefix;
    struct type_info type;
    char name[NAME_MAX_BYTES];

    if (!file || !read_pair(image, address, &prefix) || prefix.offset_to_top)
        return NULL;
    /* Some linkers put the copy of a library's vtable among the writable variables. Such a copy
     * always has a dynamic symbol. */
    if (!prefix.type_info || !may_be_constant(file, address))
        return class_by_symbol(names, file, address);
    if (!read_pair(image, prefix.type_info, &type) || !read_type_name(image, type.name, name) ||
        !describes_class(image, &type))
        return NULL;
    return keep_readable(names, name, true);
}
