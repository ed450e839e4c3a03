/* How HotSpot's frames are left on x86-64, wherever their code is interrupted. */
#include "tests/support/fake_jvm_walk.h"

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

static void a_call_to_the_interpreter_has_no_frame(void **state)
{
    (void)state;
    fake_put(&fake, FAKE_CODE + FAKE_OWN_STUBS, uint8_t, 0x48, 0xbb); /* movabs $0, %rbx */
    fake_put(&fake, BODY_SP - 8, uint64_t, FAKE_CODE + FAKE_CALL_END);
    for (uint64_t offset = 0; offset <= 10; offset += 10) {
        walk_from(FAKE_CODE + FAKE_OWN_STUBS + offset, BODY_SP - 8, 0, true);
        assert_frames(INLINED CALLER);
    }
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_compiled_frame_is_left_at_each_instruction, set_up),
        cmocka_unit_test_setup(a_call_to_the_interpreter_has_no_frame, set_up),
        cmocka_unit_test_setup(a_stub_is_left_by_its_call_or_else_marked, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
