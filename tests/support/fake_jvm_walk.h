/* Walks the stack of fake_jvm.h, and names its frames. */
#pragma once

#include "runtime/hotspot/names.h"
#include "runtime/hotspot/walker.h"
#include "tests/support/fake_jvm.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

/* The stack has an interpreted frame of the outer method, which has called the compiled one. */
#define CALLER_FP (FAKE_STACK + 0x400)
#define CALLER_SP (FAKE_STACK + 0x300)
#define BODY_SP (CALLER_SP - FAKE_FRAME_BYTES)
#define CALLER "shop.Cart.total:95"
#define INLINED "shop.Cart.price:145 shop.Cart.total:101 "
#define NATIVE_CODE 0x5000

static struct fake_jvm fake;
static struct hotspot jvm;
static struct walk walk;
static uint64_t registers[DWARF_REGISTERS]; /* with which a walk starts */

/* A frame of the outer method, at its last bytecode. */
static inline void put_interpreted(uint64_t fp, uint64_t caller_sp, uint64_t caller_fp,
                                   uint64_t returns)
{
    uint64_t lowest = fp - FAKE_BYTECODE_SLOT - 8;

    fake_put(&fake, lowest, uint64_t, lowest, FAKE_OUTER + FAKE_BYTECODES + 39);
    fake_put(&fake, fp - 24, uint64_t, FAKE_OUTER, 0, caller_sp, caller_fp, returns);
}

static inline int set_up(void **state)
{
    (void)state;
    memset(registers, 0, sizeof(registers));
    fake_jvm_init(&fake);
    jvm = fake_jvm_learn(&fake);
    fake_put(&fake, CALLER_FP + 0x100, uint64_t, 0, NATIVE_CODE);
    put_interpreted(CALLER_FP, CALLER_FP + 16, CALLER_FP + 0x100, FAKE_CALL_RETURN);
    fake_put(&fake, CALLER_FP - 16, uint64_t, CALLER_SP);
    fake_put(&fake, CALLER_SP - 16, uint64_t, CALLER_FP, FAKE_INTERPRETER + 8);
    return jvm.stage != HOTSPOT_RUNNING;
}

static inline void walk_from(uint64_t ip, uint64_t sp, uint64_t fp, bool is_interrupted)
{
    struct hotspot_walker walker = {&fake.memory, &fake.memory, &walk, .state.layout = jvm.layout};

    walk = (struct walk){.ip = ip, .known = ALL_REGISTERS, .interrupted = is_interrupted};
    memcpy(walk.registers, registers, sizeof(registers));
    walk.registers[REGISTER_SP] = sp;
    walk.registers[REGISTER_FP] = fp;
    while (hotspot_has_code_at(&jvm.layout, walk.ip) && hotspot_walker_step(&walker))
        continue;
}

static inline void assert_frames(const char *expected)
{
    struct java_names names = {0};
    struct java_frames frames = {0};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (uint32_t i = 0; i < walk.depth; i++) {
        if (TAG_OF(walk.frames[i]) == TAG_SKIPPED) {
            fputs(" ...:0", out);
            continue;
        }
        java_names_of(&names, &jvm, &fake.memory, walk.frames[i], &frames);
        array_each (frame, &frames.list)
            fprintf(out, " %s:%u", frame->function ?: "...", frame->line);
    }
    fclose(out);
    assert_string_equal(text + (size > 0), expected);
    assert_int_equal(walk.ip, NATIVE_CODE);
    free(text);
    array_free(&frames.list);
    java_names_free(&names);
}
