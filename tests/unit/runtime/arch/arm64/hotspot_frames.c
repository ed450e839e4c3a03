/* How HotSpot's frames are left on arm64, wherever their code is interrupted. */
#include "tests/support/fake_jvm_walk.h"

#define PROLOGUE "shop.Cart.total:100 " CALLER
#define EPILOGUE "shop.Cart.total:0 " CALLER
#define STUB "[stub: StubRoutines]:0 "
#define IN_CALLER (FAKE_INTERPRETER + 8)
#define AFTER_CALL (FAKE_CODE + FAKE_CALL_END)
#define SPOILED 1234

#define NOP 0xd503201f
#define RET 0xd65f03c0
#define PUSH_RECORD 0xa9bf7bfd
#define POP_RECORD 0xa8c17bfd
#define MOVE_SP_TO_FP 0x910003fd
#define MOVE_FP_TO_SP 0x910003bf

struct place {
    uint64_t offset;
    uint64_t bytes;     /* on the stack */
    bool has_registers; /* x29 and x30 are the caller's, and the stack has no copy */
    const char *frames;
};

static void assert_places(const struct place *places, size_t count)
{
    for (const struct place *place = places; place < places + count; place++) {
        uint64_t fp = place->has_registers ? CALLER_FP : SPOILED;

        registers[DWARF_LR] = place->has_registers ? IN_CALLER : SPOILED;
        fake_put(&fake, CALLER_SP - 16, uint64_t, CALLER_FP + SPOILED - fp,
                 IN_CALLER + SPOILED - registers[DWARF_LR]);
        walk_from(FAKE_CODE + place->offset, CALLER_SP - place->bytes, fp, true);
        assert_frames(place->frames);
    }
}

static void a_compiled_frame_is_left_at_each_instruction(void **state)
{
    static const struct place places[] = {
        {0, 0, true, PROLOGUE},          {8, 0, true, PROLOGUE},
        {12, 48, true, PROLOGUE},        {16, 48, false, INLINED CALLER},
        {20, 64, false, INLINED CALLER}, {24, 48, false, INLINED CALLER},
        {28, 48, false, EPILOGUE},       {32, 48, true, EPILOGUE},
        {36, 0, true, EPILOGUE},         {48, 0, true, EPILOGUE},
        {52, 0, true, EPILOGUE},
    };

    (void)state;
    assert_places(places, COUNT_OF(places));
}

static void so_is_one_that_pushes_its_record_first(void **state)
{
    static const struct place places[] = {
        {8, 0, true, PROLOGUE},    {12, 16, false, PROLOGUE}, {20, 48, false, INLINED CALLER},
        {28, 48, false, EPILOGUE}, {32, 16, false, EPILOGUE}, {36, 0, true, EPILOGUE},
    };

    (void)state;
    /* sub sp, sp, #32; a spill of x29 and x30 and its load; add sp, sp, #32 */
    fake_put(&fake, FAKE_CODE + 8, uint32_t, PUSH_RECORD, 0xd10083ff, 0xa9007bfd, 0xa9407bfd);
    fake_put(&fake, AFTER_CALL, uint32_t, 0x910083ff, POP_RECORD);
    assert_places(places, COUNT_OF(places));
}

static void a_trampoline_has_no_frame(void **state)
{
    (void)state;
    registers[DWARF_LR] = AFTER_CALL;
    walk_from(FAKE_CODE + FAKE_OWN_STUBS, BODY_SP, SPOILED, true);
    assert_frames(INLINED CALLER);
}

static void what_is_popped_after_a_call_is_passed_over(void **state)
{
    (void)state;
    /* add sp, sp, #16; ld1 {v0.2d-v3.2d}, [sp], #64; ldp q0, q1, [sp], #32; ldr x0, [sp], #16 */
    fake_put(&fake, AFTER_CALL, uint32_t, NOP, 0x910043ff, 0x4cdf2fe0, 0xacc107e0, 0xf84107e0, NOP,
             RET);
    walk_from(AFTER_CALL, BODY_SP - 128, SPOILED, false);
    assert_frames(INLINED CALLER);
}

static void fill_stub(void)
{
    for (uint64_t at = 0; at < 0x80; at += 4)
        fake_put(&fake, FAKE_STUB_CODE + at, uint32_t, NOP);
}

static void a_stub_with_a_record_is_left_at_each_instruction(void **state)
{
    (void)state;
    fill_stub();
    fake_put(&fake, FAKE_STUB_CODE, uint32_t, PUSH_RECORD, MOVE_SP_TO_FP);
    fake_put(&fake, FAKE_STUB_CODE + 0x74, uint32_t, MOVE_FP_TO_SP, POP_RECORD, RET);
    fake_put(&fake, BODY_SP - 16, uint64_t, CALLER_FP, AFTER_CALL);
    for (uint64_t at = 0; at < 0x80; at += 4) {
        bool has_pushed = at > 0 && at < 0x7c;

        registers[DWARF_LR] = has_pushed ? SPOILED : AFTER_CALL;
        walk_from(FAKE_STUB_CODE + at, BODY_SP - (has_pushed ? 16 : 0),
                  has_pushed && at > 4 ? BODY_SP - 16 : CALLER_FP, true);
        assert_frames(STUB INLINED CALLER);
    }
}

static void a_stub_without_one_is_left_however_it_was_called(void **state)
{
    static const uint32_t calls[][3] = {
        {NOP, NOP, 0x9400009a},               /* bl */
        {NOP, NOP, 0x94000008},               /* bl to the trampoline */
        {0x90000008, 0x91220108, 0xd63f0100}, /* adrp x8; add x8, x8, #0x880; blr x8 */
        {0xd2871008, 0xf2a00208, 0xd63f0100}, /* mov x8, #0x3880; movk x8, #16, lsl 16; blr x8 */
    };

    (void)state;
    fill_stub();
    fake_put(&fake, FAKE_STUB_CODE, uint32_t, 0x6dbe27e8);             /* stp d8, d9, [sp, #-32]! */
    fake_put(&fake, FAKE_STUB_CODE + 0x78, uint32_t, 0x6cc227e8, RET); /* ldp d8, d9, [sp], #32 */
    fake_put(&fake, FAKE_CODE + FAKE_OWN_STUBS + 8, uint64_t, FAKE_STUB_CODE);
    registers[DWARF_LR] = AFTER_CALL;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        fake_put(&fake, AFTER_CALL - 12, uint32_t, calls[i][0], calls[i][1], calls[i][2]);
        for (uint64_t at = 0; at < 0x80; at += 4) {
            walk_from(FAKE_STUB_CODE + at, BODY_SP - (at > 0 && at < 0x7c ? 32 : 0), CALLER_FP,
                      true);
            assert_frames(STUB INLINED CALLER);
        }
    }
}

/* It first has the VM patch the call, and then makes room for the arguments. */
static void an_adapter_is_left_at_each_instruction(void **state)
{
    static const uint64_t bytes[] = {0, 16, 16, 112, 112, 16, 16, 0, 32};

    (void)state;
    fake_put(&fake, FAKE_STUB, uint64_t, fake_text(&fake, "I2C/C2I adapters"));
    /* sub sp, sp, #96; blr x8; add sp, sp, #96; and later: sub sp, sp, #32; br x8 */
    fake_put(&fake, FAKE_STUB_CODE, uint32_t, PUSH_RECORD, MOVE_SP_TO_FP, 0xd10183ff, 0xd63f0100,
             0x910183ff, MOVE_FP_TO_SP, POP_RECORD, 0xd10083ff, 0xd61f0100);
    fake_put(&fake, AFTER_CALL - 4, uint32_t, 0x94000008); /* bl to the trampoline */
    fake_put(&fake, BODY_SP - 16, uint64_t, CALLER_FP, AFTER_CALL);
    for (uint64_t i = 0; i < COUNT_OF(bytes); i++) {
        registers[DWARF_LR] = i >= 4 && i <= 6 ? FAKE_STUB_CODE + 16 : AFTER_CALL;
        walk_from(FAKE_STUB_CODE + 4 * i, BODY_SP - bytes[i],
                  i >= 2 && i <= 6 ? BODY_SP - 16 : CALLER_FP, true);
        assert_frames("[stub: I2C/C2I adapters]:0 " INLINED CALLER);
    }
}

static void a_stub_with_a_size_may_pop_its_frame_or_something_else(void **state)
{
    (void)state;
    fake_put(&fake, FAKE_STUB + 32, uint32_t, 2);
    fake_put(&fake, FAKE_STUB_CODE, uint32_t, 0xd63f0100, 0x910043ff); /* blr x8; add sp, sp, #16 */
    fake_put(&fake, BODY_SP - 16, uint64_t, SPOILED, AFTER_CALL);
    for (uint64_t bytes = 16; bytes <= 32; bytes += 16) {
        walk_from(FAKE_STUB_CODE + 4, BODY_SP - bytes, SPOILED, false);
        assert_frames(STUB INLINED CALLER);
    }
}

static void a_stub_returns_to_native_code_or_is_marked(void **state)
{
    (void)state;
    fake_put(&fake, FAKE_STUB_CODE, uint32_t, NOP, RET);
    registers[DWARF_LR] = NATIVE_CODE;
    walk_from(FAKE_STUB_CODE, BODY_SP, CALLER_FP, true);
    assert_frames("[stub: StubRoutines]:0");
    fake_put(&fake, BODY_SP - 64, uint64_t, CALLER_FP, IN_CALLER);
    walk_from(FAKE_STUB_CODE + 12, BODY_SP - 80, BODY_SP - 64, false);
    assert_frames(STUB "...:0 " CALLER);
}

/* The compiled method calls the outer one again, which is interpreted. */
static void the_interpreter_is_left_while_it_builds_and_removes_a_frame(void **state)
{
    const uint64_t code = FAKE_INTERPRETER + 0x40, fp = BODY_SP - 48;

    (void)state;
    for (uint32_t number = 13; number <= 19; number += 6) {
        memset(registers, 0, sizeof(registers));
        fake_put(&fake, FAKE_CALL_RETURN - 8, uint32_t, 0x910003e0 | number); /* mov xN, sp */
        /* stp xzr, xN, [sp, #64], and later: and sp, x20, #-16 */
        fake_put(&fake, code, uint32_t, NOP, 0xa90403ff | number << 10, NOP, POP_RECORD, 0x927cee9f,
                 RET);
        put_interpreted(fp, SPOILED, CALLER_FP, AFTER_CALL);
        registers[DWARF_LR] = AFTER_CALL;
        registers[DWARF_X0 + 12] = FAKE_OUTER;
        registers[number] = BODY_SP;
        walk_from(code - 16, BODY_SP - 32, CALLER_FP, true);
        assert_frames("shop.Cart.total:0 " INLINED CALLER);
        walk_from(code, fp - 80, fp, true);
        assert_frames("shop.Cart.total:0 " INLINED CALLER);

        put_interpreted(fp, BODY_SP, CALLER_FP, AFTER_CALL);
        walk_from(code + 8, fp - 80, fp, true);
        assert_frames(CALLER " " INLINED CALLER);

        registers[number] = SPOILED;
        registers[DWARF_X0 + 20] = BODY_SP;
        walk_from(code + 12, fp, fp, true);
        assert_frames(INLINED CALLER);
        walk_from(code + 16, fp + 16, CALLER_FP, true);
        assert_frames(INLINED CALLER);
        walk_from(code + 20, BODY_SP, CALLER_FP, true);
        assert_frames(INLINED CALLER);
    }
}

static void an_interpreted_frame_can_lie_above_its_callers_stack_pointer(void **state)
{
    const uint64_t fp = CALLER_FP - 0x70;

    (void)state;
    put_interpreted(fp, CALLER_SP, CALLER_FP, IN_CALLER);
    walk_from(IN_CALLER, fp - 96, fp, false);
    assert_frames(CALLER " " CALLER);
}

static void the_record_of_a_barrier_is_no_frame(void **state)
{
    (void)state;
    walk_from(IN_CALLER, BODY_SP - 160, CALLER_SP - 16, false);
    assert_frames(CALLER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_compiled_frame_is_left_at_each_instruction, set_up),
        cmocka_unit_test_setup(so_is_one_that_pushes_its_record_first, set_up),
        cmocka_unit_test_setup(a_trampoline_has_no_frame, set_up),
        cmocka_unit_test_setup(what_is_popped_after_a_call_is_passed_over, set_up),
        cmocka_unit_test_setup(a_stub_with_a_record_is_left_at_each_instruction, set_up),
        cmocka_unit_test_setup(a_stub_without_one_is_left_however_it_was_called, set_up),
        cmocka_unit_test_setup(an_adapter_is_left_at_each_instruction, set_up),
        cmocka_unit_test_setup(a_stub_with_a_size_may_pop_its_frame_or_something_else, set_up),
        cmocka_unit_test_setup(a_stub_returns_to_native_code_or_is_marked, set_up),
        cmocka_unit_test_setup(the_interpreter_is_left_while_it_builds_and_removes_a_frame, set_up),
        cmocka_unit_test_setup(an_interpreted_frame_can_lie_above_its_callers_stack_pointer,
                               set_up),
        cmocka_unit_test_setup(the_record_of_a_barrier_is_no_frame, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
