/* The walk through HotSpot's frames and their names, on a JVM that is built by hand. */
#include "runtime/hotspot/stream.h"
#include "tests/support/fake_jvm_walk.h"

static void a_deoptimized_frame_has_its_original_place(void **state)
{
    (void)state;
    fake_put(&fake, BODY_SP + 8, uint64_t, FAKE_CODE + FAKE_CALL_END);
    walk_from(FAKE_CODE + FAKE_DEOPT_HANDLER, BODY_SP, 0, false);
    assert_frames(INLINED CALLER);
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

static bool read_at_any_height(const struct runtime_memory *memory, uint64_t address, void *out,
                               size_t size)
{
    return fake_read(memory, (uint32_t)address, out, size);
}

static void a_method_can_have_the_highest_addresses(void **state)
{
    (void)state;
    fake.memory.read = read_at_any_height;
    fake_put(&fake, CALLER_FP - 24, uint64_t,
             (1ULL << USER_ADDRESS_BITS) - (1ULL << 32) + FAKE_OUTER);
    walk_from(FAKE_CODE + FAKE_CALL_END, BODY_SP, 0, false);
    assert_frames(INLINED CALLER);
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
        cmocka_unit_test_setup(a_deoptimized_frame_has_its_original_place, set_up),
        cmocka_unit_test_setup(code_and_methods_that_were_replaced_lose_their_names, set_up),
        cmocka_unit_test_setup(a_broken_method_costs_only_its_name, set_up),
        cmocka_unit_test_setup(a_method_can_have_the_highest_addresses, set_up),
        cmocka_unit_test_setup(a_jvm_is_awaited_until_it_has_an_interpreter, set_up),
        cmocka_unit_test(the_numbers_of_21_have_no_zero_byte),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
