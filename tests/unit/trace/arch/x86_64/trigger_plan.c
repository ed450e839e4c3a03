/* Which instructions a SYM gets, in functions written for the purpose. */
#include "tests/support/trigger_fixture.h"

static void an_entry_moves_to_an_emulated_instruction_with_its_arguments(void **state)
{
    (void)state;
    shell("printf '%s\\n' .text '.type f, @function' f: .cfi_startproc 'mov %rdi, %rax' "
          "'xor %edi, %edi' 'push %rbx' 'pop %rbx' ret .cfi_endproc | "
          "gcc -shared -nostdlib -x assembler -o $T/moved.so -");

    const struct trigger_plan *one = must_plan("moved.so", TRIGGER_START, "f@arg1=1", 1);

    assert_int_equal(address_at(one, 0), address_of("moved.so", "f") + 5);
    assert_int_equal(one->places.items->site.flags, 0);
    assert_int_equal(one->places.items->site.operands[0].base, DWARF_AX);
}

/* A probe on either can kill the process: one that has a shadow stack, or syscall user dispatch. */
static void no_trigger_goes_to_a_call_or_a_long_nop(void **state)
{
    (void)state;
    shell("printf '%s\\n' .text '.type f, @function' f: .cfi_startproc '.byte 15, 31, 68, 0, 0' "
          "'mov %rdi, %rsi' 'call f' ret .cfi_endproc "
          "'.section .note.stapsdt, \"\", @note' '.balign 4' '.long 8, 2f - 1f, 3' "
          "'.asciz \"stapsdt\"' '1: .quad f, 0, 0' '.asciz \"p\", \"n\", \"\"' '2: .balign 4' | "
          "gcc -shared -nostdlib -x assembler -o $T/nop.so -");

    const struct trigger_plan *one = must_plan("nop.so", TRIGGER_START, "f", 1);

    assert_int_equal(address_at(one, 0), address_of("nop.so", "f") + 5);
    assert_refused("nop.so", "usdt:p:n", "a nop of 5 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_moves_to_an_emulated_instruction_with_its_arguments),
        cmocka_unit_test(no_trigger_goes_to_a_call_or_a_long_nop),
    };

    return cmocka_run_group_tests(tests, scratch_open, tear_down);
}
