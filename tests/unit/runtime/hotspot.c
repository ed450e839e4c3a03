/* The walk through HotSpot's frames and their names, on a JVM that is built by hand. */
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/stream.h"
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

static int set_up(void **state)
{
    (void)state;
    fake_jvm_init(&fake);
    jvm = fake_jvm_learn(&fake);
    fake_put(&fake, CALLER_FP + 0x100, uint64_t, 0, NATIVE_CODE);
    fake_put(&fake, CALLER_FP - 64, uint64_t, FAKE_OUTER + FAKE_BYTECODES + 39, 0, 0, 0, 0,
             FAKE_OUTER, CALLER_SP, CALLER_FP + 16, CALLER_FP + 0x100, FAKE_CALL_RETURN);
    fake_put(&fake, CALLER_SP - 16, uint64_t, CALLER_FP, FAKE_INTERPRETER + 8);
    return jvm.stage != HOTSPOT_RUNNING;
}

static void walk_from(uint64_t ip, uint64_t sp, uint64_t fp, bool is_interrupted)
{
    struct hotspot_walker walker = {&fake.memory, &fake.memory, &walk, .state.layout = jvm.layout};

    walk = (struct walk){.ip = ip, .known = ALL_REGISTERS, .interrupted = is_interrupted};
    walk.registers[REGISTER_SP] = sp;
    walk.registers[REGISTER_FP] = fp;
    while (hotspot_has_code_at(&jvm.layout, walk.ip) && hotspot_walker_step(&walker))
        continue;
}

static void assert_frames(const char *expected)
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

static void a_compiled_frame_is_left_at_each_instruction(void **state)
{
    static const struct {
        uint64_t offset;
        uint64_t bytes; /* on the stack */
        bool has_fp;
        const char *frames;
    } places[] = {
        {0, 8, true, "shop.Cart.total:100 " CALLER},
        {7, 8, true, "shop.Cart.total:100 " CALLER},
        {8, 16, true, "shop.Cart.total:100 " CALLER},
        {12, 48, false, INLINED CALLER},
        {13, 56, false, INLINED CALLER},
        {14, 64, false, INLINED CALLER},
        {17, 48, false, INLINED CALLER},
        {22, 48, false, "shop.Cart.total:0 " CALLER},
        {26, 16, false, "shop.Cart.total:0 " CALLER},
        {27, 8, true, "shop.Cart.total:0 " CALLER},
        {34, 8, true, "shop.Cart.total:0 " CALLER},
        {40, 8, true, "shop.Cart.total:0 " CALLER},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        walk_from(FAKE_CODE + places[i].offset, CALLER_SP - places[i].bytes,
                  places[i].has_fp ? CALLER_FP : 1234, true);
        assert_frames(places[i].frames);
    }
}

static void a_deoptimized_frame_has_its_original_place(void **state)
{
    (void)state;
    fake_put(&fake, BODY_SP + 8, uint64_t, FAKE_CODE + FAKE_CALL_END);
    walk_from(FAKE_CODE + FAKE_DEOPT_HANDLER, BODY_SP, 0, false);
    assert_frames(INLINED CALLER);
}

static void a_stub_is_left_by_its_call_or_else_marked(void **state)
{
    (void)state;
    fake_put(&fake, BODY_SP - 8, uint64_t, FAKE_CODE + FAKE_CALL_END);
    for (uint64_t bytes = 8; bytes < 200; bytes += 8) {
        walk_from(FAKE_STUB_CODE + 9, BODY_SP - bytes, bytes == 24 ? BODY_SP - 16 : CALLER_FP,
                  true);
        assert_frames("[stub: StubRoutines]:0 " INLINED CALLER);
    }
    fake_put(&fake, BODY_SP - 8, uint64_t, 0);
    fake_put(&fake, BODY_SP - 64, uint64_t, CALLER_FP, FAKE_INTERPRETER + 8);
    walk_from(FAKE_STUB_CODE + 9, BODY_SP - 80, BODY_SP - 64, false);
    assert_frames("[stub: StubRoutines]:0 ...:0 " CALLER);
}

static void code_and_methods_that_were_replaced_lose_their_names(void **state)
{
    (void)state;
    walk_from(FAKE_CODE + FAKE_CALL_END, BODY_SP, 0, false);
    assert_frames(INLINED CALLER);
    fake_put(&fake, FAKE_COMPILE_ID_AT, uint32_t, 8);
    assert_frames("...:0 " UNKNOWN_JAVA_METHOD ":0 " CALLER);
    fake_put(&fake, FAKE_CLASS + 24, uint64_t, fake_symbol(&fake, "shop/Other"));
    assert_frames("...:0 " UNKNOWN_JAVA_METHOD ":0 " UNKNOWN_JAVA_METHOD ":0");
}

static void a_broken_method_costs_only_its_name(void **state)
{
    (void)state;
    fake_put(&fake, FAKE_INNER + 8, uint64_t, 1);
    walk_from(FAKE_CODE + FAKE_CALL_END, BODY_SP, 0, false);
    assert_frames(UNKNOWN_JAVA_METHOD ":0 shop.Cart.total:101 " CALLER);
}

static void a_jvm_is_awaited_until_it_has_an_interpreter(void **state)
{
    (void)state;
    fake_put(&fake, FAKE_STATICS + 8, uint64_t, 0);
    fake_put(&fake, FAKE_OBJECTS + 72, uint32_t, 0x80);
    jvm = fake_jvm_learn(&fake);
    assert_int_equal(jvm.stage, HOTSPOT_LOADED);
    fake_put(&fake, FAKE_STATICS + 8, uint64_t, FAKE_END);
    hotspot_advance(&jvm, &fake.memory);
    assert_int_equal(jvm.stage, HOTSPOT_STARTING);
    fake_put(&fake, FAKE_OBJECTS + 76, uint32_t, 0x80);
    hotspot_advance(&jvm, &fake.memory);
    assert_int_equal(jvm.stage, HOTSPOT_RUNNING);
    assert_int_equal(jvm.layout.interpreter_bytes, 0x80);
}

static void the_numbers_of_21_have_no_zero_byte(void **state)
{
    static const uint8_t bytes[] = {200, 3, 1};
    struct cursor cursor = {bytes, bytes + sizeof(bytes), false};

    (void)state;
    assert_int_equal(stream_number(&cursor, 17), 200 + 3 * 64);
    cursor.at = bytes;
    assert_int_equal(stream_number(&cursor, 21), 199 + 2 * 64);
    assert_int_equal(stream_number(&cursor, 21), 0);
    assert_false(cursor.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_compiled_frame_is_left_at_each_instruction, set_up),
        cmocka_unit_test_setup(a_deoptimized_frame_has_its_original_place, set_up),
        cmocka_unit_test_setup(a_stub_is_left_by_its_call_or_else_marked, set_up),
        cmocka_unit_test_setup(code_and_methods_that_were_replaced_lose_their_names, set_up),
        cmocka_unit_test_setup(a_broken_method_costs_only_its_name, set_up),
        cmocka_unit_test_setup(a_jvm_is_awaited_until_it_has_an_interpreter, set_up),
        cmocka_unit_test(the_numbers_of_21_have_no_zero_byte),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
