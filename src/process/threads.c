#include "process/threads.h"

#include "binary/arch/thread_block.h"
#include "process/proc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Searches the record that ends at or before `end`. */
static uint64_t thread_pointer_below(struct process_image *image, uint64_t end)
{
    uint64_t words[THREAD_RECORD_BYTES / sizeof(uint64_t)], start = end / 8 * 8 - sizeof(words);

    image_read(image, start, words, sizeof(words));
    return thread_pointer_among(words, COUNT_OF(words), start);
}

/* No file in /proc has the thread pointer, but the record holds the head of the robust list. */
static uint64_t thread_pointer_of(struct process_image *image, pid_t thread)
{
    uint64_t head = 0;
    size_t size;

    return syscall(SYS_get_robust_list, thread, &head, &size) || !head
               ? 0
               : thread_pointer_below(image, head);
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

    proc_threads(image->pid, &ids);
    array_each (id, &ids.list) {
        struct image_thread *thread = array_add(&image->threads);
        char *name = proc_text(*id, "comm");

        thread->id = *id;
        snprintf(thread->name, sizeof(thread->name), "%s", name);
        free(name);
        thread->pointer = thread_pointer_of(image, *id);
        read_system_call(thread);
        thread->has_exited = *id == image->pid && image->thread != image->pid;
    }
    array_free(&ids.list);
}

uint64_t image_stack_owner(struct process_image *image, const struct maps_entry *mapping)
{
    if (!mapping_is_anonymous(mapping) || !mapping->is_writable ||
        !image_is_guarded(image, mapping))
        return 0;
    return thread_pointer_below(image, mapping->end);
}

/* The kernel clears the id in the record at the exit, and a join then sets it to -1. */
bool image_thread_has_exited(struct process_image *image, uint64_t pointer)
{
    int32_t id;

    return !image_read(image, thread_id_address(pointer), &id, sizeof(id)) && id <= 0;
}
