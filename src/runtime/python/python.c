#include "runtime/python/python.h"

#include "binary/arch/thread_block.h"
#include "binary/elf/symbols.h"
#include "runtime/managed.h"

#include <string.h>

#define CODE_FROM_3_11 .code_file = 112, .code_name = 128, .code_lines = 136, .code_bytes = 144
#define FRAME_FROM_3_12 \
    .evaluations = PYTHON_BY_ENTRY_FRAME, .frame_previous = 8, .frame_instruction = 56
#define OBJECTS_FROM_3_12 \
    .code_local_names = 96, .ascii_text = 40, .other_text = 56, .preheader_flags = 0x18

// clang-format off
static const struct python versions[] = {
    {.minor = 10,
     .layout = {.evaluations = PYTHON_ONE_FRAME_EACH, .interpreter_threads = 8, .thread_id = 176,
                .thread_cframe = 48, .thread_frame = 24, .cframe_previous = 8,
                .frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .frame_bytes = 104,
                .code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120,
                .code_bytes = 128},
     .offsets = {.runtime_interpreters = 32, .interpreter_modules = 856, .frame_locals = 352,
                 .code_local_names = 72, .ascii_text = 48, .other_text = 72, .tuple_items = 24}},
    {.minor = 11,
     .layout = {.evaluations = PYTHON_BY_CFRAME, .interpreter_threads = 16, .thread_id = 152,
                .thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
                .frame_code = 32, .frame_previous = 48, .frame_instruction = 56, .frame_bytes = 64,
                .code_first_line = 72, .code_instructions = 184, CODE_FROM_3_11},
     .offsets = {.runtime_interpreters = 40, .interpreter_modules = 888, .frame_locals = 72,
                 .code_local_names = 96, .code_first_traceable = 168, .ascii_text = 48,
                 .other_text = 72, .tuple_items = 24, .preheader_flags = 0x10}},
    {.minor = 12,
     .layout = {.interpreter_threads = 72, .thread_id = 136, .thread_cframe = 56,
                FRAME_FROM_3_12, .frame_owner = 70, .frame_bytes = 72,
                .code_first_line = 68, .code_version = 92,
                .code_instructions = 192, CODE_FROM_3_11},
     .offsets = {.runtime_interpreters = 40, .interpreter_modules = 944, .frame_locals = 72,
                 .code_first_traceable = 176, .tuple_items = 24, OBJECTS_FROM_3_12}},
    {.minor = 13,
     .layout = {.thread_id = 152, .thread_frame = 72,
                FRAME_FROM_3_12, .frame_owner = 70, .frame_bytes = 72,
                .code_first_line = 68, .code_version = 92,
                .code_instructions = 200, CODE_FROM_3_11},
     .offsets = {.frame_locals = 72, .code_first_traceable = 184, .tuple_items = 24,
                 OBJECTS_FROM_3_12}},
    {.minor = 14,
     .layout = {.thread_id = 152, .thread_frame = 72,
                FRAME_FROM_3_12, .frame_owner = 74, .frame_bytes = 80,
                .code_first_line = 68, .code_version = 92,
                .code_instructions = 208, CODE_FROM_3_11},
     .offsets = {.frame_locals = 80, .code_first_traceable = 192, .tuple_items = 32,
                 OBJECTS_FROM_3_12}},
};
// clang-format on

bool python_of_version(unsigned minor, struct python *out)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (versions[i].minor == minor) {
            *out = versions[i];
            return true;
        }
    }
    return false;
}

struct python_symbols {
    uint64_t runtime;
    uint64_t version; /* from 3.11 on */
    bool is_from_3_10;
};

static void note_symbol(const struct elf_symbol *symbol, void *context)
{
    struct python_symbols *symbols = context;

    if (!strcmp(symbol->name, "_PyRuntime"))
        symbols->runtime = symbol->address;
    else if (!strcmp(symbol->name, "Py_Version"))
        symbols->version = symbol->address;
    else if (!strcmp(symbol->name, "PyAIter_Check"))
        symbols->is_from_3_10 = true;
}

/* From 3.13 on, `_PyRuntime` starts with offsets for debuggers. Those in an interpreter's state
 * differ between patch releases. */
enum debug_word {
    DEBUG_FREE_THREADED = 2,
    DEBUG_INTERPRETERS = 5,
    DEBUG_NEXT = 8,
    DEBUG_THREADS,
    DEBUG_MODULES_3_13 = 11,
    DEBUG_MODULES,
    DEBUG_WORDS
};

static bool take_debug_offsets(const struct object *object, uint64_t runtime, struct python *python)
{
    uint64_t words[DEBUG_WORDS];

    if (object_read_at(object, runtime, words, sizeof(words)) != sizeof(words) ||
        memcmp(words, "xdebugpy", sizeof(*words)) || words[DEBUG_FREE_THREADED])
        return false;
    python->offsets.runtime_interpreters = (uint16_t)words[DEBUG_INTERPRETERS];
    python->layout.interpreter_next = (uint16_t)words[DEBUG_NEXT];
    python->layout.interpreter_threads = (uint16_t)words[DEBUG_THREADS];
    python->offsets.interpreter_modules =
        (uint16_t)words[python->minor == 13 ? DEBUG_MODULES_3_13 : DEBUG_MODULES];
    return true;
}

bool python_recognise(struct loaded_file file, struct python *out)
{
    struct python_symbols symbols = {0};
    struct python python;
    uint32_t version = 0;

    symbols_each(file.object, SYMBOLS_BOTH, SYMBOL_FUNCTION | SYMBOL_VARIABLE, note_symbol,
                 &symbols);
    if (symbols.version)
        object_read_at(file.object, symbols.version, &version, sizeof(version));

    unsigned minor = symbols.version ? (version >> 16) - (3 << 8) : 10;
    if (!symbols.runtime || !symbols.is_from_3_10 || !python_of_version(minor, &python) ||
        (minor >= 13 && !take_debug_offsets(file.object, symbols.runtime, &python)))
        return false;
    python.file = file;
    python.layout.interpreters = file.bias + symbols.runtime + python.offsets.runtime_interpreters;
    python.layout.id_reach = tls_follows_thread_record ? THREAD_RECORD_BYTES : 0;
    *out = python;
    return true;
}

bool python_of_image(const struct process_image *image, struct python *out)
{
    array_each (file, &image->files)
        if (managed_runtime_in(file->module) == RUNTIME_PYTHON &&
            python_recognise((struct loaded_file){file->module->object, file->bias}, out))
            return true;
    return false;
}
