#include "scan/hidden_registers.h"

#include "binary/arch/calling_convention.h"
#include "binary/arch/decoder.h"
#include "binary/unwind/saved_registers.h"

#include <sys/param.h>

#define MOST_FRAMES 256
/* The limits of the search for a leaf function's caller. */
#define CALLER_FRAME_WORDS 64
#define CALLER_CODE_BYTES 2048
#define LEAF_CODE_BYTES 256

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

/* Where the direct call before a return address goes, or UINT64_MAX. Both are link-time addresses.
 */
static uint64_t call_before(const struct image_file *file, uint64_t return_address)
{
    uint8_t bytes[DIRECT_CALL_BYTES];

    return object_read_at(file->module->object, return_address - sizeof(bytes), bytes,
                          sizeof(bytes)) == sizeof(bytes)
               ? direct_call_target(bytes, return_address)
               : UINT64_MAX;
}

/* The return address of a call to the leaf, in the function that starts at `caller`, if that then
 * has its own return address `slot` bytes above its stack pointer; or 0. */
static uint64_t find_call_to_leaf(struct register_search *search, const struct image_file *file,
                                  uint64_t caller, uint64_t leaf, int64_t slot)
{
    uint8_t code[CALLER_CODE_BYTES];
    size_t size = object_read_at(file->module->object, caller, code, sizeof(code));
    struct frame_saves saves;

    for (size_t end = roundup(DIRECT_CALL_BYTES, sizeof(code_unit)); end <= size;
         end += sizeof(code_unit)) {
        uint64_t target = direct_call_target(code + end - DIRECT_CALL_BYTES, caller + end);

        if (target < leaf && leaf - target < LEAF_CODE_BYTES &&
            saves_reader_at(reader_of(search, file), caller + end - 1, &saves) &&
            saves.cfa_register == REGISTER_SP && saves.return_slot &&
            saves.cfa_offset + saves.return_slot == slot)
            return caller + end;
    }
    return 0;
}

/* A leaf function can leave its return address in a register that /proc does not give. From 2.41
 * on, most of glibc's waits end in one. But its caller has saved its own return address, and the
 * call before that shows which function it is. Gives 0 unless both calls are direct. */
static uint64_t return_address_of_leaf(struct register_search *search, struct process_image *image,
                                       const struct image_file *file, uint64_t instruction,
                                       uint64_t caller_stack_pointer)
{
    uint64_t words[CALLER_FRAME_WORDS], found = 0;

    image_read(image, caller_stack_pointer, words, sizeof(words));
    for (size_t i = 0; !found && i < COUNT_OF(words); i++) {
        uint64_t address = RETURN_ADDRESS_BITS(words[i]);
        uint64_t caller = image_file_at(image, address) == file
                              ? call_before(file, address - file->bias)
                              : UINT64_MAX;

        if (caller != UINT64_MAX)
            found = find_call_to_leaf(search, file, caller, instruction - file->bias,
                                      (int64_t)(i * sizeof(*words)));
    }
    return found ? found + file->bias : 0;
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

        uint64_t frame = state.values[REGISTER_SP];
        if (!saves.returns_by_register)
            instruction =
                RETURN_ADDRESS_BITS(image_word(image, frame + (uint64_t)saves.return_slot));
        else
            instruction =
                depth ? 0 : return_address_of_leaf(search, image, file, instruction, frame);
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
