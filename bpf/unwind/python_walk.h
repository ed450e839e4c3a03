/* The walk over a thread's Python frames, compiled for BPF and as host code. It runs before the
 * native walk, which then gives the frames their places. */
#pragma once

#include "bpf/unwind/mix.h"

/* The includer defines `walk_context` and this function. */
SHARED_INLINE bool python_read(walk_context *context, __u64 address, void *out, __u64 size);

SHARED_INLINE __u64 python_word(walk_context *context, __u64 address)
{
    __u64 word = 0;

    return python_read(context, address, &word, sizeof(word)) ? word : 0;
}

SHARED_INLINE __u64 python_field(const struct python_walk *python, __u64 offset)
{
    return python->words[offset / 8 % PYTHON_WALK_WORDS];
}

SHARED_INLINE void python_enter_cframe(walk_context *context, struct python_walk *python,
                                       __u64 cframe)
{
    const struct python_layout *layout = &python->layout;

    python->cframe = cframe;
    python->outer_cframe = python_word(context, cframe + layout->cframe_previous);
    python->outer_frame = layout->evaluations == PYTHON_BY_CFRAME
                              ? python_word(context, python->outer_cframe + layout->cframe_frame)
                              : ~0ULL;
}

/* Starts the walk if `python->thread` is of this thread and runs code. One thread can have a state
 * in several interpreters, and a new state has the id of the thread that made it. An id is what
 * pthread_self gives. */
SHARED_INLINE bool python_start(walk_context *context, struct python_walk *python,
                                __u64 thread_pointer)
{
    const struct python_layout *layout = &python->layout;
    __u64 thread = python->thread;

    if (thread_pointer - python_word(context, thread + layout->thread_id) > layout->id_reach)
        return false;

    __u64 cframe = python_word(context, thread + layout->thread_cframe);
    python->frame = python_word(context, layout->thread_frame ? thread + layout->thread_frame
                                                              : cframe + layout->cframe_frame);
    python->outer_cframe = python->last_entry = 0;
    if (layout->evaluations != PYTHON_BY_ENTRY_FRAME)
        python_enter_cframe(context, python, cframe);
    return python->frame;
}

/* Whether a state that was found earlier is still in its interpreter's list. */
SHARED_INLINE bool python_is_listed(walk_context *context, const struct python_walk *python)
{
    __u64 previous = python_word(context, python->thread + PYTHON_THREAD_PREVIOUS);
    __u64 link = previous ? previous + PYTHON_THREAD_NEXT
                          : python_word(context, python->thread + PYTHON_THREAD_INTERPRETER) +
                                python->layout.interpreter_threads;

    return python_word(context, link) == python->thread;
}

/* Moves to the next state of any interpreter, or to the first if `thread` and `interpreter` are 0.
 * Returns false after the last. */
SHARED_INLINE bool python_next_thread(walk_context *context, struct python_walk *python)
{
    const struct python_layout *layout = &python->layout;

    if (python->thread) {
        python->thread = python_word(context, python->thread + PYTHON_THREAD_NEXT);
        return true;
    }
    python->interpreter =
        python_word(context, python->interpreter ? python->interpreter + layout->interpreter_next
                                                 : layout->interpreters);
    python->thread = python_word(context, python->interpreter + layout->interpreter_threads);
    return python->interpreter;
}

/* Names differ most at their ends. A short one's header is mixed in too, but for its references. */
SHARED_INLINE __u64 python_mix_name(walk_context *context, __u64 hash, __u64 text)
{
    __u64 end = text + PYTHON_OLD_TEXT + python_word(context, text + PYTHON_LENGTH), words[4] = {0};

    python_read(context, end - sizeof(words), words, sizeof(words));
    return walk_mix(walk_mix(walk_mix(walk_mix(hash, words[0]), words[1]), words[2]), words[3]);
}

/* A code object can be freed, and the next can get its address and those of all its parts. Versions
 * that do not number them have it told by its names and the start of its table of lines. */
SHARED_INLINE __u64 python_code_identity(walk_context *context, const struct python_walk *python,
                                         __u64 salt)
{
    const struct python_layout *layout = &python->layout;
    __u64 hash = walk_mix(salt, python->code), file = python_field(python, layout->code_file);

    hash = walk_mix(hash, python_field(python, PYTHON_LENGTH));
    hash = walk_mix(hash, python_field(python, layout->code_first_line));
    hash = walk_mix(hash, python_field(python, layout->code_name));
    hash = walk_mix(hash, file);
    if (layout->code_version) {
        hash = walk_mix(hash, python_field(python, layout->code_version));
    } else {
        hash = python_mix_name(context, hash, file);
        hash = python_mix_name(context, hash, python_field(python, layout->code_name));
        hash = walk_mix(
            hash, python_word(context, python_field(python, layout->code_lines) + PYTHON_BYTES));
    }
    return hash >> (64 - TAG_SHIFT + PYTHON_INSTRUCTION_BITS);
}

SHARED_INLINE bool python_found(struct python_walk *python, enum frame_tag tag, __u64 value)
{
    python->word = TAGGED(tag, value);
    return true;
}

/* Leaves the next word in `python->word`, or returns false at the end. */
SHARED_INLINE bool python_step(walk_context *context, struct python_walk *python, __u64 salt)
{
    const struct python_layout *layout = &python->layout;
    __u64 frame = python->frame, cframe = python->cframe;

    python->code = 0;
    if (python->outer_cframe && frame == python->outer_frame) {
        python_enter_cframe(context, python, python->outer_cframe);
        return python_found(python, TAG_ENTRY, ENTRY_ADDRESS(cframe));
    }
    if (!frame)
        return false;
    if (!python_read(context, frame, python->words, layout->frame_bytes)) {
        python->frame = python->outer_cframe = 0;
        return python_found(python, TAG_SKIPPED, 0);
    }
    python->frame = python_field(python, layout->frame_previous);
    if (layout->evaluations == PYTHON_ONE_FRAME_EACH)
        python->outer_frame = python->frame;
    if (layout->evaluations == PYTHON_BY_ENTRY_FRAME &&
        ((const __u8 *)python->words)[layout->frame_owner] >= PYTHON_FIRST_ENTRY_OWNER)
        return python_found(python, TAG_ENTRY, ENTRY_ADDRESS(frame));

    /* From 3.14 on, the low bits of a reference are flags. */
    __u64 code = python_field(python, layout->frame_code) & ~7ULL;
    __u64 instruction = python_field(python, layout->frame_instruction);
    instruction = layout->code_instructions
                      ? (instruction + 2 - code - layout->code_instructions) / 2
                      : (__u32)instruction + 1U;
    if (instruction > PYTHON_LAST_INSTRUCTION)
        instruction = PYTHON_LAST_INSTRUCTION;
    if (!python_read(context, code, python->words, layout->code_bytes))
        return python_found(python, TAG_PYTHON, 0);
    python->code = code;
    return python_found(python, TAG_PYTHON,
                        python_code_identity(context, python, salt) << PYTHON_INSTRUCTION_BITS |
                            instruction);
}

/* Adds `python->word` to the walk. Returns false if that is full. */
SHARED_INLINE bool python_add_word(struct python_walk *python, struct walk *walk)
{
    __u64 depth = walk->depth, word = python->word;
    bool is_full = depth >= MAX_PYTHON_WORDS;

    if (is_full)
        word = TAGGED(TAG_SKIPPED, 0);
    walk->frames[depth % MAX_FRAMES] = word;
    walk->depth = depth + 1;
    /* An entry's address differs from thread to thread. */
    walk->hash = walk_mix(walk->hash, TAG_OF(word) == TAG_ENTRY ? TAG_ENTRY : word);
    if (TAG_OF(word) != TAG_ENTRY)
        return !is_full;
    if (python->last_entry)
        walk->frames[(python->last_entry - 1) % MAX_FRAMES] |= depth << ENTRY_NEXT_SHIFT;
    else
        walk->next_entry = depth + 1;
    python->last_entry = depth + 1;
    return true;
}
