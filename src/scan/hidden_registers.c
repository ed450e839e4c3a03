#include "scan/hidden_registers.h"

#include "binary/arch/calling_convention.h"
#include "binary/unwind/saved_registers.h"

#define MOST_FRAMES 256

struct known_thread {
    uint64_t stack_pointer;
    uint64_t instruction;
    struct thread_registers registers;
};

/* Each mask has a bit for each register. */
struct unwinding {
    uint64_t values[DWARF_REGISTERS];
    unsigned has_value;
    unsigned unsaved; /* preserved by calls, and saved by no frame so far */
    unsigned hidden;
    /* Saved by frames of the C library that called the program. The outermost only start it. */
    unsigned of_library;
    bool has_left_library;
    unsigned hidden_below; /* `hidden` before the latest frame */
};

static struct saves_reader *reader_of(struct register_search *search, const struct image_file *file)
{
    search->readers.value_size = sizeof(struct saves_reader *);

    struct saves_reader **reader = table_put(&search->readers, file->module->id);
    if (!*reader)
        *reader = saves_reader_open(file->module->object);
    return *reader;
}

static void take_saves(struct unwinding *state, struct process_image *image,
                       const struct frame_saves *saves, bool is_of_library)
{
    uint64_t frame = state->values[saves->cfa_register] + (uint64_t)saves->cfa_offset;
    unsigned saved = 0;

    for (unsigned number = 0; number < DWARF_REGISTERS; number++)
        saved |= (unsigned)(saves->slots[number] != 0) << number;
    if (saved >> REGISTER_FP & 1) {
        state->values[REGISTER_FP] = image_word(image, frame + (uint64_t)saves->slots[REGISTER_FP]);
        state->has_value |= 1U << REGISTER_FP;
    }
    state->values[REGISTER_SP] = frame;
    state->hidden_below = state->hidden;
    if (!is_of_library) {
        state->hidden |= (saved & state->unsaved) | state->of_library;
        state->has_left_library = true;
    } else if (state->has_left_library) {
        state->of_library |= saved & state->unsaved;
    }
    state->unsaved &= ~saved;
}

static bool is_static(const struct image_file *file)
{
    return !object_interpreter(file->module->object) && !module_is_c_library(file->module) &&
           object_segment(file->module->object, PT_TLS);
}

static struct thread_registers unwind(struct register_search *search, struct process_image *image,
                                      const struct image_thread *thread)
{
    struct unwinding state = {.values[REGISTER_SP] = thread->stack_pointer,
                              .has_value = 1U << REGISTER_SP};
    uint64_t instruction = thread->instruction;

    for (unsigned number = 0; number < DWARF_REGISTERS; number++)
        state.unsaved |= (unsigned)(number != REGISTER_SP && !register_is_scratch(number))
                         << number;
    for (unsigned depth = 0; depth < MOST_FRAMES; depth++) {
        const struct image_file *file = image_file_at(image, instruction);
        struct frame_saves saves;

        if (!file ||
            !saves_reader_at(reader_of(search, file), instruction - file->bias - 1, &saves))
            break;
        /* A static program does not show which frames are the C library's, but the one that the
         * outermost has called is. */
        if (saves.is_outermost)
            return (struct thread_registers){
                (unsigned)__builtin_popcount(is_static(file) ? state.hidden_below : state.hidden),
                state.values[REGISTER_SP]};
        if (!(state.has_value >> saves.cfa_register & 1))
            break;
        take_saves(&state, image, &saves, module_is_c_library(file->module));
        instruction = image_word(image, state.values[REGISTER_SP] + (uint64_t)saves.return_slot);
    }
    return (struct thread_registers){
        (unsigned)__builtin_popcount(state.hidden | state.of_library | state.unsaved), 0};
}

struct thread_registers hidden_registers_of(struct register_search *search,
                                            struct process_image *image,
                                            const struct image_thread *thread)
{
    if (thread->has_exited)
        return (struct thread_registers){0};
    if (!thread->is_in_system_call)
        return (struct thread_registers){.hidden = DWARF_REGISTERS - 1};
    search->known.value_size = sizeof(struct known_thread);

    struct known_thread *known = table_put(&search->known, (uint64_t)thread->id);
    if (known->stack_pointer != thread->stack_pointer || known->instruction != thread->instruction)
        *known = (struct known_thread){thread->stack_pointer, thread->instruction,
                                       unwind(search, image, thread)};
    return known->registers;
}

void register_search_free(struct register_search *search)
{
    table_each (slot, &search->readers)
        saves_reader_close(*(struct saves_reader **)table_value(&search->readers, slot));
    table_free(&search->readers);
    table_free(&search->known);
}
