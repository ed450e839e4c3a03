#include "trace/events/python_frames.h"

#include "runtime/python/code.h"
#include "runtime/python/frames.h"
#include "trace/kernel/maps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A code object that no new stack has had for so many drains is withdrawn from the kernel. It is
 * forgotten later, when no stack that names it can still be on its way. */
#define IDLE_DRAINS 4
#define FORGOTTEN_DRAINS (IDLE_DRAINS + 2)

#define UNKNOWN_FUNCTION "[unknown Python function]"

struct memory_piece {
    uint8_t bytes[MEMORY_PIECE_BYTES];
};

struct known_code {
    struct python_code code;
    struct table pieces; /* struct memory_piece by address, until the code is read from them */
    uint32_t last_drain;
};

struct python_frames python_frames_new(struct trace_context *context)
{
    return (struct python_frames){context, TABLE_OF(struct known_code)};
}

static void known_code_free(struct known_code *known)
{
    python_code_free(&known->code);
    table_free(&known->pieces);
}

void python_frames_free(struct python_frames *frames)
{
    table_each (slot, &frames->codes)
        known_code_free(table_value(&frames->codes, slot));
    table_free(&frames->codes);
}

static struct known_code *code_of(struct python_frames *frames, uint64_t id)
{
    struct known_code *known = table_put(&frames->codes, id);

    known->pieces.value_size = sizeof(struct memory_piece);
    known->last_drain = frames->context->drains;
    return known;
}

/* A piece that was not resident is one that the process has not touched, in the runtime's file. */
struct sent_memory {
    struct runtime_memory memory;
    const struct table *pieces;
    struct loaded_file file;
};

static bool read_sent(const struct runtime_memory *memory, uint64_t address, void *out, size_t size)
{
    const struct sent_memory *sent = (const struct sent_memory *)memory;

    for (char *to = out; size;) {
        size_t offset = address % MEMORY_PIECE_BYTES, part = MIN(size, MEMORY_PIECE_BYTES - offset);
        const struct memory_piece *piece = table_find(sent->pieces, address - offset);

        if (piece)
            memcpy(to, piece->bytes + offset, part);
        else if (object_read_at(sent->file.object, address - sent->file.bias, to, part) != part)
            return false;
        to += part;
        address += part;
        size -= part;
    }
    return true;
}

void python_frames_take(struct python_frames *frames, const struct traced_program *program,
                        const struct code_event *event)
{
    const struct python *python = &program->runtimes.python;
    struct known_code *known = code_of(frames, event->id);
    struct sent_memory sent = {{read_sent}, &known->pieces, python->file};

    /* Two threads can send the same one. */
    if (known->code.function)
        return;
    if (event->header.type == EVENT_MEMORY) {
        memcpy(table_put(&known->pieces, event->address),
               ((const struct memory_event *)event)->bytes, MEMORY_PIECE_BYTES);
        return;
    }
    if (python->minor)
        known->code = python_code_read(python, &sent.memory, event->address);
    table_free(&known->pieces);
}

void python_frames_of_sleeper(struct python_frames *frames, const struct traced_program *program,
                              struct stack_event *stack)
{
    if (!program || !program->runtimes.python.minor)
        return;

    const struct python *python = &program->runtimes.python;
    struct live_memory live = live_memory_of((pid_t)stack->thread, python->file);
    struct python_walk walk = {.layout = python->layout};
    bool goes_on = python_walk_find_thread(&walk, &live.memory, stack->thread_handle);

    while (goes_on && python_walk_step(&walk, &live.memory, program->id)) {
        struct known_code *known = code_of(frames, walk.word >> PYTHON_INSTRUCTION_BITS);

        if (walk.code && !known->code.function)
            known->code = python_code_read(python, &live.memory, walk.code);
        goes_on = python_walk_add_word(&walk, &stack->walk);
    }
    stack->walk.first_native = stack->walk.depth;
    live_memory_close(&live);
}

const struct stack_event *python_frames_arrange(const struct stack_event *stack,
                                                struct stack_event *out)
{
    uint32_t first_native = stack->walk.first_native;

    if (!first_native || TAG_OF(stack->walk.frames[first_native - 1]) == TAG_KERNEL)
        return stack;
    memcpy(out, stack, offsetof(struct stack_event, walk.frames));
    python_walk_arrange(&stack->walk, &out->walk);
    return out;
}

void python_frames_add(struct python_frames *frames, uint64_t word, struct places *places,
                       struct frame_list *out)
{
    const struct python_code *code = &code_of(frames, word >> PYTHON_INSTRUCTION_BITS)->code;
    uint32_t instruction = word & PYTHON_LAST_INSTRUCTION;

    if (!code->function)
        places_add(places, FRAME_PYTHON, UNKNOWN_FUNCTION, NULL, 0, out);
    else if (instruction >= code->first_traceable)
        places_add(places, FRAME_PYTHON, code->function, code->file,
                   python_code_line(code, (int32_t)instruction - 1), out);
}

static bool keep_code(uint64_t id, void *value, void *context)
{
    const struct python_frames *frames = context;
    struct known_code *known = value;
    uint32_t idle = frames->context->drains - known->last_drain;

    if (idle >= IDLE_DRAINS)
        kernel_withdraw_sent(&frames->context->kernel, id);
    if (idle < FORGOTTEN_DRAINS)
        return true;
    known_code_free(known);
    return false;
}

void python_frames_forget_idle(struct python_frames *frames)
{
    table_filter(&frames->codes, keep_code, frames);
}
