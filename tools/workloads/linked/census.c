/* Prints the CPU seconds of merely reading a process's heap, of a first census and of a second one,
 * and then the blocks that the census found.
 *
 * usage: census PID */
#include "process/live_image.h"
#include "scan/scanner.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#define PIECE_BYTES (256 * 1024)

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* An allocator's reserve of address space is no part of the heap, so this skips untouched pieces.
 */
static double time_reading(struct process_image *image)
{
    static char piece[PIECE_BYTES];
    double began = cpu_seconds();

    array_each (mapping, &image->mappings) {
        if (!mapping_is_anonymous(mapping) || !mapping->is_writable)
            continue;
        for (uint64_t at = mapping->start; at < mapping->end; at += sizeof(piece)) {
            uint8_t use;

            image_pages(image, at, &use, 1);
            if (use == PAGE_ANONYMOUS)
                image->source->read(image, at, piece, MIN(sizeof(piece), mapping->end - at));
        }
    }
    return cpu_seconds() - began;
}

static double time_census(struct scanner *scanner, uint64_t *blocks)
{
    double began = cpu_seconds();
    struct scan scan;

    scanner_run(scanner, &(struct scan_options){.depth = SCAN_CENSUS}, &scan);
    *blocks = scan.summary.in_use.blocks;
    scan_clear(&scan);
    return cpu_seconds() - began;
}

int main(int count, char **arguments)
{
    pid_t pid = count == 2 ? (pid_t)strtol(arguments[1], NULL, 10) : 0;
    struct modules modules;
    struct process_image image;
    struct scanner *scanner;
    struct error error = {0};
    uint64_t blocks;

    modules_init(&modules);
    if (image_open(pid, &modules, &image, &error) || scanner_open(pid, NULL, &scanner, &error)) {
        fprintf(stderr, "census: %s\n", error.cause);
        return 1;
    }
    printf("%f ", time_reading(&image));
    printf("%f ", time_census(scanner, &blocks));
    printf("%f ", time_census(scanner, &blocks));
    printf("%" PRIu64 "\n", blocks);
    scanner_close(scanner);
    image_close(&image);
    modules_free(&modules);
    return 0;
}
