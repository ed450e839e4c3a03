#include "binary/symbol/debug_file.h"

#include "binary/elf/symbols.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_ID_BYTES 64
#define MAX_CHECKSUMMED_BYTES (4ULL << 30)
#define CHECKSUM_READ_BYTES 65536

/* What proves a candidate right: the build id, or failing that, the checksum. */
struct identity {
    const char *build_id;
    bool has_checksum;
    uint32_t checksum;
};

/* Both kinds of link section hold a path and then what identifies the file. */
struct link {
    char path[PATH_MAX + MAX_ID_BYTES];
    size_t path_size; /* with its terminator */
    size_t size;
};

static bool read_link(const struct object *object, const char *section, struct link *link)
{
    Elf *elf = object_elf(object);
    GElf_Shdr header;
    bool found = gelf_getshdr(section_named(elf, section), &header) &&
                 header.sh_size <= sizeof(link->path) &&
                 object_read(object, header.sh_offset, link->path, header.sh_size);

    elf_end(elf);
    if (!found)
        return false;
    link->size = header.sh_size;
    link->path_size = strnlen(link->path, link->size) + 1;
    return link->path_size < link->size;
}

static bool has_checksum(const struct object *file, uint32_t expected)
{
    uint64_t size = object_size(file), done = 0;
    unsigned char *buffer;
    uLong checksum = 0;

    if (size > MAX_CHECKSUMMED_BYTES || !object_affords(file, size))
        return false;
    buffer = memory_new(CHECKSUM_READ_BYTES, 1);
    while (done < size) {
        size_t count = size - done < CHECKSUM_READ_BYTES ? size - done : CHECKSUM_READ_BYTES;

        if (!object_read(file, done, buffer, count))
            break;
        checksum = crc32(checksum, buffer, count);
        done += count;
    }
    free(buffer);
    return done == size && checksum == expected;
}

static bool matches(const struct object *file, const struct identity *identity)
{
    if (identity->build_id[0] && object_build_id(file)[0])
        return strcmp(object_build_id(file), identity->build_id) == 0;
    return identity->has_checksum && has_checksum(file, identity->checksum);
}

/* Tries a path, which it frees, in the root of `owner`, or in ours when that is NULL. */
static struct object *try_path(const struct object *owner, char *path,
                               const struct identity *identity)
{
    struct object *file = NULL;

    if (object_open_debug(owner, path, &file) == 0 && !matches(file, identity)) {
        object_release(file);
        file = NULL;
    }
    free(path);
    return file;
}

/* Tries a path, which it frees, below the target's debug directory and then below ours. */
static struct object *try_debug_directories(const struct object *owner, char *path,
                                            const struct identity *identity)
{
    struct object *file = try_path(owner, text_format(DEBUG_DIRECTORY "/%s", path), identity);

    if (!file && !strstr(path, "../"))
        file = try_path(NULL, text_format(DEBUG_DIRECTORY "/%s", path), identity);
    free(path);
    return file;
}

static struct object *find_by_build_id(const struct object *owner, const char *id)
{
    if (!id[0])
        return NULL;
    return try_debug_directories(owner, text_format(".build-id/%.2s/%s.debug", id, id + 2),
                                 &(struct identity){.build_id = id});
}

static char *path_beside(const struct object *object, const char *directory, const char *name)
{
    const char *path = object_name(object), *slash = strrchr(path, '/');

    return text_format("%.*s%s%s", slash ? (int)(slash + 1 - path) : 0, path, directory, name);
}

static struct object *find_by_link(const struct object *object)
{
    struct identity identity = {.build_id = object_build_id(object), .has_checksum = true};
    struct object *file = NULL;
    struct link link;

    if (!read_link(object, ".gnu_debuglink", &link) || strchr(link.path, '/') ||
        link.size < link.path_size + sizeof(identity.checksum))
        return NULL;
    memcpy(&identity.checksum, link.path + link.size - sizeof(identity.checksum),
           sizeof(identity.checksum));
    /* A link that bears the object's own name would lead back to it, and its build id matches. */
    if (strcmp(object_base_name(object), link.path) != 0)
        file = try_path(object, path_beside(object, "", link.path), &identity);
    if (!file)
        file = try_path(object, path_beside(object, ".debug/", link.path), &identity);
    if (!file)
        file = try_debug_directories(object, path_beside(object, "", link.path), &identity);
    return file;
}

struct object *debug_file_find(const struct object *object, struct debug_store *store)
{
    const char *id = object_build_id(object);
    struct object *file;

    if (symbol_detail_in(object) == DETAIL_LINES)
        return NULL;
    file = debug_store_find(store, id);
    if (!file)
        file = find_by_build_id(object, id);
    if (!file)
        file = find_by_link(object);
    return file ? file : debug_store_fetch(store, id);
}

struct object *debug_file_find_shared(const struct object *file, struct debug_store *store)
{
    char id[2 * MAX_ID_BYTES + 1] = "";
    struct object *shared;
    struct link link;

    if (!read_link(file, ".gnu_debugaltlink", &link) || link.size - link.path_size > MAX_ID_BYTES)
        return NULL;
    for (size_t i = 0; i < link.size - link.path_size; i++)
        snprintf(id + 2 * i, 3, "%02x", (unsigned char)link.path[link.path_size + i]);
    shared = debug_store_find(store, id);
    if (!shared)
        shared = find_by_build_id(file, id);
    if (!shared)
        shared = try_path(
            file, link.path[0] == '/' ? text_copy(link.path) : path_beside(file, "", link.path),
            &(struct identity){.build_id = id});
    return shared ? shared : debug_store_fetch(store, id);
}
