/* Lines are indexed as they come, and their names stay in the file. A line goes into a bucket by
 * its start, on the level whose buckets are just as wide as it is, so an address can lie only in
 * the lines of two buckets on each level. */
#include "runtime/perf_map.h"

#include "base/descriptors.h"
#include "runtime/perf_file.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_LEVEL 8
#define LAST_LEVEL 32
#define MAX_BUCKET_STEPS 4096
#define READ_BYTES 65536

struct line {
    uint64_t start;
    uint64_t name_offset;
    uint32_t size;
    uint32_t earlier; /* the number, from 1, of the line before it in its bucket */
};

struct perf_map {
    atomic_uint references;
    struct perf_file file;
    int fd;
    uint64_t first_offset; /* the lines before it are forgotten */
    uint64_t offset;       /* how far it has been read */
    uint64_t line_offset;
    bool skips_line; /* its start was not read */
    char line[PERF_MAP_LINE_BYTES + 1];
    ARRAY(struct line) lines;
    struct table buckets; /* to the number of their last line */
    char name[PERF_MAP_LINE_BYTES + 1];
};

struct perf_map *perf_map_from(int fd)
{
    struct perf_map *map = memory_new(1, sizeof(*map));

    atomic_init(&map->references, 1);
    map->file.process_fd = map->file.directory_fd = -1;
    map->fd = fd;
    map->buckets = TABLE_OF(uint32_t);
    return map;
}

struct perf_map *perf_map_of(pid_t thread)
{
    struct perf_map *map = perf_map_from(-1);

    if (perf_file_locate(&map->file, thread))
        return map;
    perf_map_release(map);
    return NULL;
}

struct perf_map *perf_map_hold(struct perf_map *map)
{
    atomic_fetch_add(&map->references, 1);
    return map;
}

static void forget_lines(struct perf_map *map)
{
    array_free(&map->lines);
    table_free(&map->buckets);
}

void perf_map_release(struct perf_map *map)
{
    if (!map || atomic_fetch_sub(&map->references, 1) > 1)
        return;
    forget_lines(map);
    perf_file_close(&map->file);
    close_if_open(map->fd);
    free(map);
}

static uint64_t bucket_key(unsigned level, uint64_t bucket)
{
    return bucket << FIRST_LEVEL | level;
}

/* Hexadecimal, with or without 0x, and the blanks that must follow it. */
static bool take_number(const char **at, uint64_t *number)
{
    char *end;

    if (!isxdigit((unsigned char)**at))
        return false;
    *number = strtoull(*at, &end, 16);
    *at = end + strspn(end, " \t");
    return *at > end && *number != UINT64_MAX;
}

static void add_line(struct perf_map *map)
{
    const char *at = map->line;
    unsigned level = FIRST_LEVEL;
    uint64_t start, size;
    uint32_t *last;

    if (!take_number(&at, &start) || !take_number(&at, &size) || !*at || !size ||
        size > UINT32_MAX || size > UINT64_MAX - start)
        return;
    if (map->lines.count == PERF_MAP_MAX_LINES)
        forget_lines(map);
    while (size > 1ULL << level)
        level++;
    last = table_put(&map->buckets, bucket_key(level, start >> level));
    *array_add(&map->lines) =
        (struct line){start, map->line_offset + (uint64_t)(at - map->line), (uint32_t)size, *last};
    *last = (uint32_t)map->lines.count;
}

/* A line counts once its end is there, since the process may be in the middle of writing it. */
static void take_bytes(struct perf_map *map, const char *bytes, size_t size)
{
    while (size) {
        const char *end = memchr(bytes, '\n', size);
        size_t length = end ? (size_t)(end - bytes) : size;
        uint64_t used = map->offset - map->line_offset;

        if (used < PERF_MAP_LINE_BYTES) {
            size_t kept = length < PERF_MAP_LINE_BYTES - used ? length : PERF_MAP_LINE_BYTES - used;

            memcpy(map->line + used, bytes, kept);
            map->line[used + kept] = '\0';
        }
        map->offset += length;
        if (!end)
            return;
        if (!map->skips_line)
            add_line(map);
        map->skips_line = false;
        map->line_offset = ++map->offset;
        bytes += length + 1;
        size -= length + 1;
    }
}

static void start_at(struct perf_map *map, uint64_t offset)
{
    forget_lines(map);
    map->first_offset = map->offset = map->line_offset = offset;
    map->skips_line = offset > 0;
}

/* Reads only as far as the file reached at the start, so a fast writer cannot keep us here. */
static void read_new_lines(struct perf_map *map)
{
    struct stat status;
    uint64_t size;
    char *buffer;

    if (map->fd < 0 || fstat(map->fd, &status))
        return;
    size = (uint64_t)status.st_size;
    if (size < map->offset)
        start_at(map, 0);
    if (size - map->first_offset > PERF_MAP_MAX_BYTES)
        start_at(map, size - PERF_MAP_MAX_BYTES / 2);
    buffer = memory_resize(NULL, READ_BYTES, 1);
    while (map->offset < size) {
        ssize_t got = pread(map->fd, buffer, READ_BYTES, (off_t)map->offset);

        if (got <= 0)
            break;
        take_bytes(map, buffer, (size_t)got);
    }
    free(buffer);
}

static bool is_same_file(int fd, int other)
{
    struct stat a, b;

    return !fstat(fd, &a) && !fstat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

const char *perf_map_update(struct perf_map *map)
{
    const char *refusal = NULL;
    int fd = map->file.path[0] ? perf_file_open(&map->file, &refusal) : -1;

    /* A map that was deleted still serves. */
    if (fd >= 0) {
        if (!is_same_file(fd, map->fd))
            start_at(map, 0);
        close_if_open(map->fd);
        map->fd = fd;
    }
    read_new_lines(map);
    return refusal;
}

const char *perf_map_path(const struct perf_map *map)
{
    return map->file.path;
}

size_t perf_map_count(const struct perf_map *map)
{
    return map->lines.count;
}

/* The number of a bucket's last line that covers the address, if that is above `best`. */
static uint32_t search_bucket(const struct perf_map *map, uint64_t key, uint64_t address,
                              uint32_t best)
{
    const uint32_t *last = table_find(&map->buckets, key);
    uint32_t number = last ? *last : 0;

    for (int step = 0; number > best && step < MAX_BUCKET_STEPS; step++) {
        const struct line *line = &map->lines.items[number - 1];

        if (address - line->start < line->size)
            return number;
        number = line->earlier;
    }
    return best;
}

const char *perf_map_name_at(struct perf_map *map, uint64_t address)
{
    uint32_t best = 0;
    ssize_t got;

    for (unsigned level = FIRST_LEVEL; level <= LAST_LEVEL; level++) {
        best = search_bucket(map, bucket_key(level, address >> level), address, best);
        best = search_bucket(map, bucket_key(level, (address >> level) - 1), address, best);
    }
    if (!best)
        return NULL;
    got = pread(map->fd, map->name, PERF_MAP_LINE_BYTES,
                (off_t)map->lines.items[best - 1].name_offset);
    map->name[got > 0 ? got : 0] = '\0';
    map->name[strcspn(map->name, "\r\n")] = '\0';
    return map->name[0] ? map->name : NULL;
}
