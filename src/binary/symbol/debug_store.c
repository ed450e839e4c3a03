#include "binary/symbol/debug_store.h"

#include "binary/elf/symbols.h"
#include "binary/symbol/debuginfod.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_ID_DIGITS 128

struct plain_file {
    char *path;
    enum symbol_detail detail;
};

struct debug_store {
    const struct debug_search *search;
    bool is_listed;
    struct table plain_files; /* by the hash of the build id */
    struct debuginfod *servers;
    struct table misses; /* hashes of the ids that the servers did not give */
};

int debug_search_check(const struct debug_search *search, struct error *error)
{
    struct debuginfod *servers = NULL;
    int result;

    array_each (path, &search->directories.list) {
        DIR *directory = opendir(*path);

        if (!directory) {
            result =
                error_set(error, -errno, "cannot read --debug-dir %s: %s", *path, strerror(errno));
            return error_remedy(error, result, "name the directory that holds the debug files");
        }
        closedir(directory);
    }
    result = search->debuginfod ? debuginfod_open(&servers, error) : 0;
    debuginfod_close(servers);
    return result;
}

const char *debug_search_flags_left(const struct debug_search *search)
{
    bool has_directory = search && search->directories.list.count;

    if (search && search->debuginfod)
        return has_directory ? NULL : "--debug-dir";
    return has_directory ? "--debuginfod" : "--debug-dir or --debuginfod";
}

struct debug_store *debug_store_new(const struct debug_search *search)
{
    struct debug_store *store = memory_new(1, sizeof(*store));
    struct error error;

    store->search = search;
    store->plain_files = TABLE_OF(struct plain_file);
    store->misses = TABLE_OF(bool);
    if (search->debuginfod && debuginfod_open(&store->servers, &error))
        error_print(&error);
    return store;
}

void debug_store_free(struct debug_store *store)
{
    if (!store)
        return;
    table_each (slot, &store->plain_files)
        free(((struct plain_file *)table_value(&store->plain_files, slot))->path);
    table_free(&store->plain_files);
    table_free(&store->misses);
    debuginfod_close(store->servers);
    free(store);
}

/* An id from a recording can be any text, and becomes part of a path and of a URL. */
static bool is_build_id(const char *id)
{
    size_t digits = strspn(id, "0123456789abcdef");

    return digits > 2 && digits <= MAX_ID_DIGITS && !id[digits];
}

static uint64_t key_of(const char *id)
{
    return hash_bytes(id, strlen(id), 0);
}

/* Frees the path. */
static struct object *open_if_matching(char *path, const char *id)
{
    struct object *file = NULL;

    if (!object_open_debug(NULL, path, &file) && strcmp(object_build_id(file), id) != 0) {
        object_release(file);
        file = NULL;
    }
    free(path);
    return file;
}

/* Takes over the path. A stripped program often lies beside its debug file, with the same id. */
static void list_file(struct debug_store *store, char *path)
{
    struct object *file = NULL;

    if (!object_open_debug(NULL, path, &file) && object_build_id(file)[0]) {
        struct plain_file *best = table_put(&store->plain_files, key_of(object_build_id(file)));
        enum symbol_detail detail = symbol_detail_in(file);

        if (!best->path || detail > best->detail) {
            free(best->path);
            *best = (struct plain_file){path, detail};
            path = NULL;
        }
    }
    object_release(file);
    free(path);
}

static void list_directories(struct debug_store *store)
{
    store->is_listed = true;
    array_each (path, &store->search->directories.list) {
        DIR *directory = opendir(*path);

        if (!directory)
            continue;
        for (const struct dirent *entry; (entry = readdir(directory));)
            list_file(store, text_format("%s/%s", *path, entry->d_name));
        closedir(directory);
    }
}

struct object *debug_store_find(struct debug_store *store, const char *id)
{
    const struct plain_file *plain;

    if (!store || !is_build_id(id))
        return NULL;
    array_each (path, &store->search->directories.list) {
        struct object *file =
            open_if_matching(text_format("%s/.build-id/%.2s/%s.debug", *path, id, id + 2), id);

        if (file)
            return file;
    }
    if (!store->is_listed)
        list_directories(store);
    plain = table_find(&store->plain_files, key_of(id));
    if (!plain || plain->detail == DETAIL_EXPORTS)
        return NULL;
    return open_if_matching(text_copy(plain->path), id);
}

struct object *debug_store_fetch(struct debug_store *store, const char *id)
{
    struct object *file = NULL;
    int fd;

    if (!store || !store->servers || !is_build_id(id) || table_find(&store->misses, key_of(id)))
        return NULL;
    fd = debuginfod_fetch(store->servers, id);
    if (fd >= 0) {
        file = open_if_matching(text_format("/proc/self/fd/%d", fd), id);
        close(fd);
    }
    if (file)
        return file;
    table_put(&store->misses, key_of(id));
    if (fd != -ENOENT)
        log_line("debuginfod gave nothing for build id %s: %s", id,
                 fd < 0 ? strerror(-fd) : "it sent another file");
    return NULL;
}
