/* Recognises CPython in a file, and says where its version keeps things. */
#pragma once

#include "runtime/memory.h"

/* The offsets, in bytes, that only user space needs. */
struct python_offsets {
    uint16_t runtime_interpreters;
    uint16_t interpreter_modules;
    uint16_t frame_locals;
    uint8_t code_local_names;
    uint8_t code_first_traceable; /* 0 if every instruction is */
    uint8_t ascii_text;           /* of a str, as the next */
    uint8_t other_text;
    uint8_t tuple_items;
    uint8_t preheader_flags; /* no offset: those of a type whose objects have two words more */
};

struct python {
    unsigned minor;          /* of its version; 0 for none */
    struct loaded_file file; /* the object is borrowed */
    struct python_layout layout;
    struct python_offsets offsets;
};

/* Returns false unless the file defines the interpreter of a version that we know. */
bool python_recognise(struct loaded_file file, struct python *out);
/* The same for the first such file of a process. */
bool python_of_image(const struct process_image *image, struct python *out);
/* Fills in what holds for every build of a version. */
bool python_of_version(unsigned minor, struct python *out);
