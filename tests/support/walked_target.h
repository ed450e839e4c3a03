/* Starts a target, walks its heap, and reads what the target says about its blocks. */
#pragma once

#include "allocator/allocators.h"
#include "process/live_image.h"
#include "tests/support/checked_walk.h"
#include "tests/support/harness.h"
#include "tests/support/walked_heaps.h"

#include <stdlib.h>

struct subject {
    const struct walked_heap *heap;
    const struct heap_walker *walker;
    struct child *target;
    char *listing;
    struct modules modules;
    struct process_image image;
    struct checked_walk checked;
};

#define EXPECT(subject, condition, format, ...)                                       \
    do {                                                                              \
        if (!(condition))                                                             \
            test_fail("%s: " format " (gap: %s)", (subject)->heap->name, __VA_ARGS__, \
                      (subject)->checked.walk.gap);                                   \
    } while (0)

/* Returns once the target waits again. `setting` may be NULL. */
static inline struct subject *start(struct test *test, const struct walked_heap *heap,
                                    const char *setting, const char *const *scenarios)
{
    struct subject *subject = test_own(test, memory_new(1, sizeof(*subject)));
    const char *const *command = test_join(test, WORDS("env"), WORDS(heap->setting));
    struct error error;

    command = test_join(test, command, WORDS(setting));
    command = test_join(test, command, WORDS(test_format(test, TEST_TARGETS "/%s", heap->program)));
    subject->heap = heap;
    subject->walker = allocator_named(heap->allocator)->walker;
    subject->target = child_start(test, test_join(test, command, scenarios));
    target_resume(subject->target);
    target_await(subject->target);
    subject->listing = file_read(test, subject->target->out_path);
    modules_init(&subject->modules);
    if (image_open(subject->target->pid, &subject->modules, &subject->image, &error))
        test_fail("%s", error.cause);
    return subject;
}

static inline void finish(struct subject *subject)
{
    checked_walk_free(&subject->checked, subject->walker);
    image_close(&subject->image);
    modules_free(&subject->modules);
    child_kill(subject->target);
}

static inline void walk(struct subject *subject)
{
    checked_walk_run(&subject->checked, subject->walker, &subject->image);
    EXPECT(subject, !subject->checked.fault, "%s", subject->checked.fault);
}

/* Reads the next line of the listing that starts with `label`. */
static inline bool next_listed(char **at, const char *label, uint64_t *address, uint64_t *size)
{
    size_t length = strlen(label);

    while ((*at = strchr(*at, '\n')))
        if (!strncmp(++*at, label, length)) {
            *address = strtoull(*at + length, at, 16);
            *size = **at == ' ' ? strtoull(*at, at, 10) : 0;
            return true;
        }
    return false;
}

struct interruption {
    struct subject *subject;
    void (*act)(struct child *target);
    size_t reads;
    size_t at_read;
};

static inline bool interrupt(void *context, uint64_t bytes_read)
{
    struct interruption *interruption = context;

    (void)bytes_read;
    if (++interruption->reads == interruption->at_read)
        interruption->act(interruption->subject->target);
    return true;
}

/* Acts on the target when a walk has made that many quarters of its reads. */
static inline void walk_interrupted(struct subject *subject, size_t quarters,
                                    void (*act)(struct child *target))
{
    struct interruption interruption = {subject, act, 0, 0};

    subject->image.proceed = interrupt;
    subject->image.proceed_context = &interruption;
    walk(subject);
    checked_walk_free(&subject->checked, subject->walker);
    interruption.at_read = interruption.reads * quarters / 4;
    interruption.reads = 0;
    walk(subject);
    assert_true(interruption.reads >= interruption.at_read);
    subject->image.proceed = NULL;
}

static inline void let_go_on(struct child *target)
{
    target_resume(target);
    target_await(target);
}
