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
    /* A target that has forked names the child. */
    pid_t pid = strstr(subject->listing, "\nchild ")
                    ? (pid_t)text_number(subject->listing, "\nchild ")
                    : subject->target->pid;
    if (image_open(pid, &subject->modules, &subject->image, &error))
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

/* Gives how many blocks the target holds, and how many of them the walk did not list. Those must
 * not lie in what it calls free. */
static inline uint64_t count_held(const struct subject *subject, uint64_t *missed)
{
    const struct checked_walk *checked = &subject->checked;
    uint64_t address, size, count = 0;

    *missed = 0;
    for (char *at = subject->listing; next_listed(&at, "held ", &address, &size); count++) {
        struct block_run block = checked_block_at(checked, address);

        /* An aligned block may lie inside a larger one. */
        if (block.count && block.address + block.size == address + size)
            continue;
        ++*missed;
        EXPECT(subject,
               block.count || checked_range_holds(checked, HEAP_RANGE_UNREAD, address) ||
                   !checked_range_holds(checked, HEAP_RANGE_BLOCKS, address),
               "the block of %lu bytes at %#lx passes for free", size, address);
    }
    return count;
}

static inline void expect_exact(const struct subject *subject)
{
    const struct checked_walk *checked = &subject->checked;
    uint64_t address, size, missed, held = count_held(subject, &missed);

    EXPECT(subject, checked->walk.is_found && !*checked->walk.gap, "%s", "it was not all walked");
    EXPECT(subject, held && !missed, "%lu of %lu blocks are missing or wrong", missed, held);
    for (char *at = subject->listing; next_listed(&at, "freed ", &address, &size);)
        EXPECT(subject, !checked_block_at(checked, address).count, "%#lx is free", address);
    for (char *at = subject->listing; next_listed(&at, "foreign ", &address, &size);)
        EXPECT(subject, !checked_range_holds(checked, HEAP_RANGE_BLOCKS, address),
               "%#lx is not the allocator's", address);
    array_each (run, &checked->runs)
        EXPECT(subject, checked_range_holds(checked, HEAP_RANGE_BLOCKS, run->address),
               "%#lx is in no range of blocks", run->address);
    EXPECT(subject, checked->blocks <= held + subject->heap->other_blocks, "%lu blocks, not %lu",
           checked->blocks, held);
    assert_int_equal(checked->range_bytes[HEAP_RANGE_UNREAD], 0);
    assert_string_equal(checked->walk.doubt, "");
    assert_string_not_equal(checked->walk.free_meaning, "");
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
