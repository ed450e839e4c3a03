#include "runtime/python/frames.h"

#include <sys/param.h>

typedef const struct runtime_memory walk_context;

#include "bpf/unwind/python_walk.h"

SHARED_INLINE bool python_read(walk_context *context, __u64 address, void *out, __u64 size)
{
    return context->read(context, address, out, size);
}

bool python_walk_find_thread(struct python_walk *python, const struct runtime_memory *memory,
                             uint64_t thread_pointer)
{
    for (unsigned i = 0; i < MAX_PYTHON_THREADS && python_next_thread(memory, python); i++)
        if (python->thread && python_start(memory, python, thread_pointer))
            return true;
    return false;
}

bool python_walk_next_thread(struct python_walk *python, const struct runtime_memory *memory,
                             unsigned *tries_left)
{
    while (*tries_left && python_next_thread(memory, python)) {
        --*tries_left;
        if (python->thread &&
            python_start(memory, python,
                         python_word(memory, python->thread + python->layout.thread_id)))
            return true;
    }
    return false;
}

bool python_walk_step(struct python_walk *python, const struct runtime_memory *memory,
                      uint64_t salt)
{
    return python_step(memory, python, salt);
}

bool python_walk_add_word(struct python_walk *python, struct walk *walk)
{
    return python_add_word(python, walk);
}

static void copy_words(const struct walk *walk, uint32_t *next, uint32_t end, struct walk *out)
{
    for (; *next < end && *next < walk->depth; ++*next) {
        enum frame_tag tag = TAG_OF(walk->frames[*next]);

        if (tag != TAG_ENTRY && tag != TAG_PLACED)
            out->frames[out->depth++] = walk->frames[*next];
    }
}

/* The index after the last word with a tag, among those before the native ones; or 0. */
static uint32_t end_of(const struct walk *walk, enum frame_tag tag)
{
    uint32_t end = walk->first_native;

    while (end && TAG_OF(walk->frames[end - 1]) != tag)
        end--;
    return end;
}

/* If the native walk has reached its root, frames that it has not placed belong to the outermost
 * evaluation: the thread was caught between the two chains' changes, or has too many. Otherwise
 * they lie beyond its end. */
void python_walk_arrange(const struct walk *walk, struct walk *out)
{
    uint32_t next = 0, native = walk->first_native, placed_end = end_of(walk, TAG_PLACED);

    out->depth = 0;
    copy_words(walk, &next, end_of(walk, TAG_KERNEL), out);
    for (uint32_t i = next; i < placed_end; i++) {
        if (TAG_OF(walk->frames[i]) != TAG_PLACED)
            continue;
        copy_words(walk, &native, (uint32_t)walk->frames[i], out);
        copy_words(walk, &next,
                   i + 1 == placed_end && walk->ending == STACK_WHOLE ? walk->first_native : i,
                   out);
    }
    copy_words(walk, &native, walk->depth, out);
    if (end_of(walk, TAG_PYTHON) > next && out->depth < MAX_FRAMES) {
        out->frames[out->depth++] = TAGGED(TAG_SKIPPED, 0);
        copy_words(walk, &next, MIN(walk->first_native, next + MAX_FRAMES - out->depth), out);
    }
}
