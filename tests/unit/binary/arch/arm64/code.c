/* Which instructions get probes, in functions written for the purpose. */
#include "tests/support/probe_examples.h"

#include <sys/auxv.h>

#define FRAME "stp x29,x30,[sp,-32]!; .cfi_def_cfa_offset 32;"
#define UNFRAME "ldp x29,x30,[sp],32; .cfi_def_cfa_offset 0;"
#define RETAA ".inst 0xd65f0bff;"

#define MOVES(behaviour, holder, source)                             \
    {                                                                \
        behaviour, "free", "begin free;" source, holder, false, NULL \
    }
#define STAYS(behaviour, source)                                            \
    {                                                                       \
        behaviour, "free", "begin free; site:" source, DWARF_X0, true, NULL \
    }
#define ENDS(behaviour, gap, source)                                                      \
    {                                                                                     \
        behaviour, "_Znwm", "begin _Znwm; site: str x0,[x1];" source, DWARF_X0, true, gap \
    }

static const struct example entries[] = {
    MOVES("a branch is kept", 0, "site: cbz x0,1f; nop; 1: ret; done"),
    MOVES("past a landing mark and a signature", 0, "hint 34; hint 25; site: adrp x1,.; ret; done"),
    MOVES("past a frame", 0, FRAME "mov x29,sp; str x19,[sp,16]; site: adrp x1,.; brk 1; done"),
    MOVES("following a copy", 19, "mov x19,x0; mrs x0,tpidr_el0; site: cbz x0,1f; 1: ret; done"),
    {"off a load from the code", "free", "begin free; ldr x1,.; ret; done", 0, false, "first"},
    {"an exclusive load", "free", "begin free; ldxr x1,[x0]; ret; done", 0, false, "first"},
    STAYS("argument overwritten", "add x0,x0,7; adrp x1,.; ret; done"),
    STAYS("argument overwritten by a pair", "ldp x1,x0,[x2]; adrp x1,.; ret; done"),
    STAYS("argument moved by a load", "ldr x1,[x0],8; adrp x1,.; ret; done"),
    STAYS("argument overwritten from a vector", "fmov x0,d0; adrp x1,.; ret; done"),
    STAYS("copy cut to 32 bits", "mov w1,w0; mov x0,0; adrp x2,.; ret; done"),
    STAYS("store", "str x0,[x1]; adrp x1,.; ret; done"),
    STAYS("store to the caller's frame", FRAME "str x1,[sp,32]; adrp x1,.; brk 1; done"),
    STAYS("link register overwritten", FRAME "mov x30,x1; adrp x1,.; brk 1; done"),
    STAYS("frame pointer overwritten", FRAME "mov x29,x1; adrp x1,.; brk 1; done"),
    STAYS("frame pointer beside its record", FRAME "add x29,sp,16; adrp x1,.; brk 1; done"),
    STAYS("frame too large for a cookie", "sub sp,sp,1024; adrp x1,.; brk 1; done"),
    STAYS("a call comes next", FRAME "bl 1f; 1: brk 1; done"),
    STAYS("loop to the site", "cmp x0,1; 1: adrp x1,.; b.ne 1b; ret; done"),
    STAYS("jump table within the frame", FRAME "cmp x0,1; adrp x1,.; add x1,x1,x2; br x1; done"),
    STAYS("cold part jumps in", "cmp x0,1; 1: adrp x1,.; ret; done;" FAR "tbz x0,1,1b"),
};

static const struct example endings[] = {
    ENDS("both arms", NULL, "b.eq 1f; exit1: ret; 1: exit2: ret; done"),
    ENDS("not before the return", NULL, "mov x0,x1; cbz x2,1f; b 1f; 1: exit1: ret; done"),
    ENDS("through the PLT", NULL, "b other; done; begin other; nop; exit1: ret; done"),
    ENDS("not in a probed function", NULL, "b malloc; done; begin malloc; nop; exit1: ret; done"),
    ENDS("at a jump to memset", NULL, "exit1: b memset; done"),
    ENDS("jump table", NULL,
         "add x1,x1,w2,sxth 2; br x1; hint 36; exit1: ret; hint 36; exit2: ret; done"),
    ENDS("function pointer", "pointer", "b.eq 1f; exit1: ret; 1: br x16; done"),
    ENDS("another file", "another file", "b.eq 1f; exit1: ret; 1: b abort; done"),
    ENDS("before a return that checks a signature", NULL,
         FRAME "bl abort; exit1:" UNFRAME RETAA "done"),
    ENDS("before a move of the result", NULL, "exit1: mov x0,x1;" RETAA "done"),
    ENDS("not before the result is made", "cannot probe",
         "b.eq 1f; add x0,x1,1;" RETAA "1: exit1: ret; done"),
    ENDS("not where that is also jumped to", "cannot probe",
         "b.eq 2f; cbz x1,1f;" FRAME UNFRAME "1:" RETAA "2: exit1: ret; done"),
    ENDS("not within an exclusive sequence", NULL,
         FRAME
         "1: ldxr x1,[x2]; cmp x1,x3; b.ne 2f; stxr w4,x0,[x2]; cbnz w4,1b; 2: exit1:" UNFRAME RETAA
         "done"),
};

static void an_entry_moves_only_as_far_as_is_proven(void **state)
{
    check(*state, entries, COUNT_OF(entries));
}

static void every_return_is_found(void **state)
{
    check(*state, endings, COUNT_OF(endings));
}

static void a_cookie_has_the_frame_at_its_site(void **state)
{
    struct fixture *fixture = *state;

    build_assembly(
        fixture,
        "begin free; sub sp,sp,96; stp x29,x30,[sp,48]; add x29,sp,48; adrp x1,.; brk 1; done;"
        "begin malloc;" FRAME "adrp x1,.;" UNFRAME RETAA "done");
    PLAN(fixture, fixture->built);

    const struct probe_plan *plan = fixture->plans.list.items;
    assert_int_equal(entry_site(plan, "free")->cookie.frame, 96 / STACK_ALIGNMENT);
    assert_true(entry_site(plan, "free")->cookie.flags & PROBE_HAS_FRAME_POINTER);
    assert_int_equal(entry_site(plan, "malloc")->cookie.frame, 32 / STACK_ALIGNMENT);
    assert_false(entry_site(plan, "malloc")->cookie.flags & PROBE_HAS_FRAME_POINTER);
    assert_int_equal(plan->sites.count, 3);
    array_each (site, &plan->sites)
        if (site->cookie.role == ROLE_RETURN)
            assert_int_equal(site->cookie.end.frame_words, 32 / 8);
}

static void no_indirect_branch_is_emulated_up_to_its_return(void **state)
{
    static const struct example examples[] = {
        {"an empty function", "free", "begin free; ret; done", 0, false, "first"},
        {"a case of a jump table", "_Znwm",
         "begin _Znwm; site: cbz x0,1f; add x1,x1,w2,sxth 2; mov w0,0; br x1; ret; 1: nop; b "
         "other; done; "
         "local other; nop; exit1: ret; done",
         0, false, "cannot probe"},
        {"an early return", "_Znwm",
         "begin _Znwm; site: cbz x0,1f; mov x0,x1; exit1: ret; 1: ret; done", 0, false,
         "cannot probe"},
    };

    if (!(getauxval(AT_HWCAP2) & HWCAP2_BTI)) {
        print_message("this CPU does not check the targets of branches\n");
        skip();
    }
    check(*state, examples, COUNT_OF(examples));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(an_entry_moves_only_as_far_as_is_proven),
        FIXTURE_TEST(every_return_is_found),
        FIXTURE_TEST(a_cookie_has_the_frame_at_its_site),
        FIXTURE_TEST(no_indirect_branch_is_emulated_up_to_its_return),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
