#include "process/threads.h"

#include "binary/arch/thread_block.h"
#include "process/proc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_STATIC_TLS (64ULL << 20)
/* The owner of a stack is looked for only behind this much of it, unless it is a listed thread. */
#define MOST_SEARCHED_TLS (1ULL << 20)

static uint64_t record_in(struct process_image *image, uint64_t start, size_t size)
{
    uint64_t words[THREAD_RECORD_BYTES / sizeof(uint64_t)];

    start -= start % sizeof(*words);
    image_read(image, start, words, size);
    return thread_record_among(words, size / sizeof(*words), start);
}

/* No file in /proc has the thread pointer, but the record holds the head of the robust list. */
static uint64_t record_of(struct process_image *image, pid_t thread)
{
    uint64_t head = 0;
    size_t size;

    return syscall(SYS_get_robust_list, thread, &head, &size) || !head
               ? 0
               : record_in(image, head - THREAD_SIGNATURE_REACH, 2UL * THREAD_SIGNATURE_REACH);
}

/* This counts the files whose TLS is not static too. */
static uint64_t static_tls_bytes(const struct process_image *image)
{
    uint64_t bytes = 0;

    array_each (file, &image->files) {
        const Elf64_Phdr *segment = object_segment(file->module->object, PT_TLS);

        if (segment)
            bytes += MIN(segment->p_memsz, MOST_STATIC_TLS) + MIN(segment->p_align, UINT16_MAX);
    }
    return MIN(bytes, MOST_STATIC_TLS);
}

/* The file says "running", or "-1 SP PC" outside a system call, or "NUMBER ARGUMENT... SP PC". */
static void read_system_call(struct image_thread *thread)
{
    char *text = proc_text(thread->id, "syscall"), *at;
    long number = strtol(text, &at, 10);

    for (size_t i = 0; number >= 0 && i < COUNT_OF(thread->arguments); i++)
        thread->arguments[i] = strtoull(at, &at, 16);
    thread->stack_pointer = strtoull(at, &at, 16);
    thread->instruction = strtoull(at, NULL, 16);
    thread->is_in_system_call = number >= 0 && thread->stack_pointer;
    free(text);
}

void image_read_threads(struct process_image *image)
{
    struct pids ids = {0};

    image->tls_bytes = static_tls_bytes(image);
    proc_threads(image->pid, &ids);
    array_each (id, &ids.list) {
        struct image_thread *thread = array_add(&image->threads);
        char *name = proc_text(*id, "comm");

        thread->id = *id;
        snprintf(thread->name, sizeof(thread->name), "%s", name);
        free(name);
        thread->record = record_of(image, *id);
        read_system_call(thread);
        thread->has_exited = *id == image->pid && image->thread != image->pid;
    }
    array_free(&ids.list);
}

struct address_range image_thread_data(const struct process_image *image, uint64_t record)
{
    if (tls_follows_thread_record)
        return (struct address_range){record, record + THREAD_RECORD_BYTES + image->tls_bytes};
    return (struct address_range){record - MIN(record, image->tls_bytes),
                                  record + THREAD_RECORD_BYTES};
}

/* The thread's data comes last, but the size of a stack need not be a whole number of pages. */
uint64_t image_stack_owner(struct process_image *image, const struct maps_entry *mapping)
{
    uint64_t after = image_thread_data(image, 0).end + image->page_size, record = 0;

    if (!mapping_is_anonymous(mapping) || !mapping->is_writable ||
        !image_is_guarded(image, mapping))
        return 0;
    after = MIN(after, mapping->end - mapping->start);
    array_each (thread, &image->threads)
        if (mapping->end - thread->record - 1 < after)
            return thread->record;
    after = MIN(after, MOST_SEARCHED_TLS);
    for (uint64_t done = 0; !record && done < after && !image_has_ended(image);
         done += THREAD_RECORD_BYTES - THREAD_SIGNATURE_REACH) {
        size_t size = MIN(THREAD_RECORD_BYTES, mapping->end - mapping->start - done);

        record = record_in(image, mapping->end - done - size, size);
    }
    return record;
}

/* The kernel clears the id in the record at the exit, and a join then sets it to -1. */
bool image_thread_has_exited(struct process_image *image, uint64_t record)
{
    int32_t id;

    return !image_read(image, thread_id_address(record), &id, sizeof(id)) && id <= 0;
}
