/* Where CPython keeps a thread's frames, and a walk over them. */
#pragma once

#include <linux/types.h>

/* An evaluation is one native call of the interpreter's loop. Each leaves a record on the native
 * stack, whose address gives its frames their place among the native ones. */
enum python_evaluations {
    PYTHON_ABSENT,
    PYTHON_ONE_FRAME_EACH, /* a chain of `CFrame` runs beside the frames */
    PYTHON_BY_CFRAME,      /* each `_PyCFrame` points to its innermost frame */
    PYTHON_BY_ENTRY_FRAME, /* a frame that lies on the native stack follows the others */
};

/* The same in every version. */
#define PYTHON_THREAD_PREVIOUS 0
#define PYTHON_THREAD_NEXT 8
#define PYTHON_THREAD_INTERPRETER 16
#define PYTHON_LENGTH 16 /* of a str, bytes or tuple */
#define PYTHON_BYTES 32
#define PYTHON_FIRST_ENTRY_OWNER 3
/* Of an ASCII str before 3.12. */
#define PYTHON_OLD_TEXT 48

/* All but the first two are offsets in bytes. */
struct python_layout {
    __u64 interpreters; /* the address of the pointer to the first */
    __u16 evaluations;  /* enum python_evaluations */
    __u16 interpreter_next;
    __u16 interpreter_threads;
    __u16 id_reach; /* how far below its thread pointer a thread's id may be */
    __u8 thread_id;
    __u8 thread_cframe; /* 0 if it has none */
    __u8 thread_frame;  /* 0 if its cframe has that */
    __u8 cframe_previous;
    __u8 cframe_frame;
    __u8 frame_previous;
    __u8 frame_code;
    __u8 frame_instruction; /* a pointer, or an index if the next is 0 */
    __u8 code_instructions;
    __u8 frame_owner;
    __u8 frame_bytes; /* up to the last of its fields */
    __u8 code_first_line;
    __u8 code_version; /* 0 if it has none */
    __u8 code_name;
    __u8 code_file;
    __u8 code_lines;
    __u8 code_bytes; /* likewise */
};

#define PYTHON_WALK_WORDS 32
/* The rest of a walk's words are kept for native frames. */
#define MAX_PYTHON_WORDS 768
#define MAX_PYTHON_THREADS 4096

struct python_walk {
    struct python_layout layout;
    __u64 interpreter; /* in which the search for the thread stands */
    __u64 thread;      /* its `PyThreadState` */
    __u64 frame;       /* the next */
    __u64 cframe;
    __u64 outer_cframe;
    __u64 outer_frame; /* the first that is not of `cframe` */
    __u64 word;        /* for the walk, from the latest step */
    __u64 code;        /* of that step's frame, or 0; `words` has its start */
    __u64 last_entry;  /* the index of the latest TAG_ENTRY, plus one */
    __u64 words[PYTHON_WALK_WORDS];
};

/* Below the tag, a frame's word has its code's identity, and then its instruction's index plus 1.
 */
#define PYTHON_INSTRUCTION_BITS 20
#define PYTHON_LAST_INSTRUCTION ((1U << PYTHON_INSTRUCTION_BITS) - 1)

/* So much of a code object's texts and of its table of lines is read. */
#define PYTHON_TEXT_BYTES 1024
#define PYTHON_LINES_BYTES (256U << 10)
