/* A running process as a scan sees it: its mappings, loaded files, threads and memory. Nothing here
 * stops the process or brings one of its pages in, so all of it can be out of date at once. */
#pragma once

#include "model/address_range.h"
#include "process/modules.h"
#include "process/program_name.h"

/* An ELF file whose code is mapped. */
struct image_file {
    struct loaded_module *module; /* held; it has an object */
    uint64_t bias;                /* run-time address minus link-time address */
    uint64_t start;               /* of its segments at run time, with the zeroed data at the end */
    uint64_t end;
};

struct image_thread {
    pid_t id;
    char name[17];
    uint64_t record;        /* the C library's, next to its static TLS; 0 if it is not known */
    uint64_t stack_pointer; /* 0 if it was running */
    uint64_t instruction;   /* likewise */
    uint64_t arguments[6];  /* the registers of the system call that it waits in, or zeroes */
    bool is_in_system_call;
    bool has_exited; /* a main thread stays listed until the others have too */
};

/* What kept a read from being whole, as bits. The missing bytes read as zero. */
enum read_gap {
    READ_ABSENT = 1, /* a page was never touched, has been dropped, or is not mapped */
    READ_SWAPPED = 2,
    READ_FAILED = 4, /* the process has gone, the page went meanwhile, or the scan was stopped */
};

enum page_use {
    PAGE_UNUSED,    /* absent, or the kernel's page of zeroes */
    PAGE_ANONYMOUS, /* resident */
    PAGE_IN_SWAP,
    PAGE_OF_FILE, /* resident; shared memory too */
};

struct process_image;

/* Where the bytes come from. Tests and fuzzers supply their own. */
struct image_source {
    /* Gives an enum page_use for each page. Returns false if the process has gone. */
    bool (*pages)(struct process_image *image, uint64_t first_page, uint8_t *uses, size_t count);
    /* Only asked for resident pages. Returns how many bytes it read, from the start. */
    size_t (*read)(struct process_image *image, uint64_t address, void *out, size_t size);
    /* May be NULL. Passes over some unused pages below `end`, and gives the address after them. */
    uint64_t (*skip_unused)(struct process_image *image, uint64_t address, uint64_t end);
    /* May be NULL. */
    bool (*is_huge)(struct process_image *image, uint64_t address);
};

struct process_image {
    pid_t pid;
    pid_t thread;                /* one that has the address space */
    struct program_name program; /* all NULL if it is not known */
    uint64_t page_size;
    ARRAY(struct maps_entry) mappings; /* by rising address; it owns the paths */
    ARRAY(struct image_file) files;    /* by rising address */
    ARRAY(struct image_thread) threads;
    uint64_t tls_bytes; /* the most that the files have of each thread's static TLS */
    /* What a runtime has reserved for itself, and no walker need search. A census sets it, and
     * it is by rising address during a walk. */
    ARRAY(struct address_range) reserved;

    const struct image_source *source;
    void *source_context;
    /* Called before each read, unless it is NULL. It may sleep, and returns false to stop. */
    bool (*proceed)(void *context, uint64_t bytes_read);
    void *proceed_context;
    uint64_t bytes_read;
    /* Once either is set, every read fails, and a loop over the target's data should end. */
    bool is_stopped;
    bool is_gone;
};

static inline bool image_has_ended(const struct process_image *image)
{
    return image->is_stopped || image->is_gone;
}

/* Fills `out` from any range, with zeroes for the pages that are not resident. Returns the bits of
 * enum read_gap. A call costs two system calls, so read many small things at once. */
unsigned image_read(struct process_image *image, uint64_t address, void *out, size_t size);
/* The same, but the absent pages of a loaded file come from that file. */
unsigned image_read_loaded(struct process_image *image, uint64_t address, void *out, size_t size);
/* 0 if it cannot be read. */
uint64_t image_word(struct process_image *image, uint64_t address);
/* Gives an enum page_use for each of `count` pages, from the one that holds `address`. */
void image_pages(struct process_image *image, uint64_t address, uint8_t *uses, size_t count);
/* Gives an address up to `end`, before which all pages from `address` on are unused. That is quick
 * even for terabytes. Both addresses are starts of pages. Before Linux 6.7 it gives `address`. */
uint64_t image_skip_unused(struct process_image *image, uint64_t address, uint64_t end);
/* Whether a huge page begins there. Without CAP_SYS_ADMIN, none seems to. */
bool image_is_huge(struct process_image *image, uint64_t address);
/* For a long loop that reads nothing. Returns false if it should end. */
bool image_proceed(struct process_image *image);

/* The same for a loop whose steps are too short for a call each. */
static inline bool image_proceed_at(struct process_image *image, uint64_t step)
{
    return step % 16384 || image_proceed(image);
}

#define THREAD_WORDS 8
/* The registers that are known, and zeroes for the rest. */
void image_thread_words(const struct image_thread *thread, uint64_t words[THREAD_WORDS]);

/* These give NULL if there is none. */
const struct maps_entry *image_mapping_at(const struct process_image *image, uint64_t address);
const struct image_file *image_file_at(const struct process_image *image, uint64_t address);
const struct address_range *image_reserved_at(const struct process_image *image, uint64_t address);
/* What reports call a file that the process maps. */
const char *image_file_name(const struct process_image *image, const char *path);
/* Whether the page below it cannot be accessed, as that below a thread's stack. */
bool image_is_guarded(const struct process_image *image, const struct maps_entry *mapping);
bool mapping_is_of_device(const struct maps_entry *mapping);
/* Private memory that no file backs, such as [heap], [stack] and what `mmap` gives an allocator. */
bool mapping_is_anonymous(const struct maps_entry *mapping);
