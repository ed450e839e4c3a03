/* Which instructions get probes, in functions written for the purpose. */
#include "tests/support/probe_examples.h"

#define NOP5 ".byte 0x0f,0x1f,0x44,0,0;"
#define NOP10 ".byte 0x66,0x66,0x0f,0x1f,0x84,0,0,0,0,0;"

#define MOVES(behaviour, size, source)                          \
    {                                                           \
        behaviour, "free", "begin free;" source, size, false, 0 \
    }
#define STAYS(behaviour, source)                                            \
    {                                                                       \
        behaviour, "free", "begin free; site:" source, DWARF_DI, true, NULL \
    }
#define ENDS(behaviour, gap, source)                                               \
    {                                                                              \
        behaviour, "_Znwm", "begin _Znwm; site: nop;" source, DWARF_DI, false, gap \
    }

static const struct example moves[] = {
    MOVES("a push is kept", DWARF_DI, "site: push %r12; pop %r12; ret; done"),
    MOVES("to a branch", DWARF_DI, "test %rdi,%rdi; site: je 1f; 1: ret; done"),
    MOVES("past endbr64", DWARF_DI, "endbr64; site: push %rbx; pop %rbx; ret; done"),
    MOVES("past a long nop", DWARF_DI, "nopl 0(%rax,%rax); site: nop; ret; done"),
    MOVES("to before a jump table", DWARF_DI,
          "cmp $1,%rdi; site: push %rbx; .cfi_def_cfa_offset 16; jmp *%rax; done"),
    {"off a nop of five bytes", "free", "begin free;" NOP5 "site: mov %rdi,(%rsi); ret; done",
     DWARF_DI, true, NULL},
    {"off a nop of ten bytes", "free", "begin free;" NOP10 "site: mov %rdi,(%rsi); ret; done",
     DWARF_DI, true, NULL},
    {"a first call is kept", "free", "begin free; site: call 1f; 1: ret; done", DWARF_DI, false,
     NULL},
    MOVES("to a bnd jump", DWARF_DI, "cmp $1,%rdi; site: .byte 0xf2; jmp 1f; 1: ret; done"),
    MOVES("past an operand that looks like a call into it", DWARF_DI,
          "cmp $1,%rdi; 1: site: nop; ret; done;" FAR
          "local other; .byte 0x48, 0xb8, 0, 0, 0, 0xe8; .long 1b - . - 4; ret; done"),
    MOVES("following copies", DWARF_CX,
          "mov %rdi,%r10; mov %fs:0,%rdi; mov %r10,%rcx; site: nop; ret; done"),
    {"past a refused prefix", "free", "begin free; ds mov (%rsi),%rax; site: ret; done", DWARF_DI,
     true, NULL},
};

static const struct example refusals[] = {
    STAYS("argument overwritten", "add $7,%rdi; nop; ret; done"),
    STAYS("argument partly overwritten", "mov $1,%dil; nop; ret; done"),
    STAYS("copy cut to 32 bits", "mov %edi,%eax; xor %edi,%edi; nop; ret; done"),
    STAYS("copy overwritten", "mov %rdi,%rax; xor %edi,%edi; mov $1,%ah; nop; ret; done"),
    STAYS("hidden writes", "mov %rdi,%rdx; xor %edi,%edi; mul %rsi; nop; ret; done"),
    STAYS("stack pointer moved", "sub $8,%rsp; nop; add $8,%rsp; ret; done"),
    STAYS("store", "mov %rdi,(%rsi); nop; ret; done"),
    STAYS("a call comes next", "mov %rdi,%rsi; call 1f; 1: ret; done"),
    STAYS("return first", "xor %eax,%eax; ret; nop; done"),
    STAYS("hinted branch", "cmp $1,%rdi; .byte 0x3e; je 1f; 1: ret; done"),
    STAYS("jrcxz", "cmp $1,%rdi; jrcxz 1f; 1: ret; done"),
    STAYS("xchg with r8", "cmp $1,%rdi; xchg %rax,%r8; nop; ret; done"),
    STAYS("loop to the site", "cmp $1,%rdi; 1: nop; dec %rdi; jne 1b; ret; done"),
    STAYS("loop to before the site", "xor %eax,%eax; 1: inc %eax; jne 1b; ret; done"),
    STAYS("loop instruction", "xor %eax,%eax; 1: nop; loop 1b; ret; done"),
    STAYS("jump table", "cmp $1,%rdi; nop; jmp *%rax; done"),
    STAYS("neighbour jumps in", "cmp $1,%rdi; 1: nop; ret; done; local other; jmp 1b; done"),
    STAYS("cold part jumps in", "cmp $1,%rdi; 1: nop; ret; done;" FAR "jne 1b"),
    STAYS("another function calls in", "cmp $1,%rdi; 1: nop; ret; done;" FAR "call 1b"),
    STAYS("a decoded function jumps in",
          "cmp $1,%rdi; 1: nop; ret; done;" FAR "local other; .byte 0xf2; jmp 1b; done"),
    STAYS("undecodable", "cmp $1,%rdi; nop; ret; .byte 0x06; done"),
    STAYS("past the unwind data", "cmp $1,%rdi; done; nop; ret"),
    STAYS("another entry inside",
          "cmp $1,%rdi; .globl free_sized; free_sized: cmp $2,%rdi; nop; ret; done"),
    {"no unwind data", "free", ".globl free; free: site: cmp $1,%rdi; nop; ret", DWARF_DI, true,
     NULL},
    {"lock prefix", "free", "begin free; lock incl (%rsi); ret; done", 0, false, "first"},
    {"a nop of five bytes and a call", "free", "begin free;" NOP5 "call *%rax; ret; done", 0, false,
     "first"},
    {"breakpoint", "free", "begin free; int3; ret; done", 0, false, "first"},
};

static const struct example endings[] = {
    ENDS("both arms", NULL, "je 1f; exit1: ret; 1: exit2: rep ret; done"),
    ENDS("not in an operand", NULL, "mov $0xc3c3c3c3,%eax; exit1: ret; done"),
    ENDS("not unreachable", NULL, "exit1: ret; ret; done"),
    ENDS("tail call", NULL,
         "jmp other; done; local between; ret; done; local other; exit1: ret; done"),
    ENDS("cold part", NULL, "je 1f; 2: exit1: ret; done;" FAR "local cold; ret; 1: jmp 2b; done"),
    ENDS("through the PLT", NULL, "jmp other@PLT; done; begin other; exit1: ret; done"),
    ENDS("through the GOT", NULL, "jmp *other@GOTPCREL(%rip); done; begin other; exit1: ret; done"),
    ENDS("not in a callee", NULL, "call other; exit1: ret; done; local other; ret; done"),
    ENDS("not after a call that never returns", NULL,
         "je 1f; exit1: ret; 1: call abort@PLT; done; local other; ret; done"),
    ENDS("landing pad", NULL, "call abort@PLT; exit1: ret; xor %eax,%eax; exit2: ret; done"),
    ENDS("jump table", NULL,
         "movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; jmp *%rax; exit1: ret; exit2: ret; done"),
    ENDS("not in a probed function", NULL,
         "jmp malloc@PLT; done; begin malloc; nop; exit1: ret; done"),
    ENDS("at a jump to memset", NULL, "exit1: jmp memset@PLT; done"),
    ENDS("function pointer", "pointer", "je 1f; exit1: ret; 1: jmp *%rax; done"),
    ENDS("another file", "another file", "je 1f; exit1: ret; 1: jmp abort@PLT; done"),
    ENDS("no unwind data", NULL, "je 1f; exit1: ret; done; 1: call 2f; exit2: ret; 2: ret"),
    ENDS("zeroes after a last call", "no unwind",
         "je 1f; exit1: ret; done; 1: call abort@PLT; .byte 0,0,0xc3"),
    ENDS("over a lock prefix", NULL, "je 1f; lock; 1: incl (%rsi); exit1: ret; done"),
    ENDS("into an instruction", "certainty",
         "je 1f+1; exit1: ret; done; local other; 1: mov $0xc3,%al; ret; done"),
    ENDS("data in a function", "disagree",
         "je 1f; exit1: ret; 1: push %rbx; .cfi_def_cfa_offset 16; jmp *%rax; .byte 0xc3; done"),
    {"overlapping instructions", "_Znwm", "begin _Znwm; site: je 1f+1; 1: mov $0xc3,%al; ret; done",
     DWARF_DI, false, "certainty"},
    {"the same without unwind data", "_Znwm",
     "begin _Znwm; site: nop; jmp 1f; done; 1: je 2f+1; 2: mov $0xc3,%al; ret", DWARF_DI, false,
     "its code"},
};

static void an_entry_moves_to_an_emulated_instruction(void **state)
{
    check(*state, moves, COUNT_OF(moves));
}

static void an_entry_stays_without_proof(void **state)
{
    check(*state, refusals, COUNT_OF(refusals));
}

static void every_return_is_found(void **state)
{
    struct fixture *fixture = *state;
    fixture->options.no_moves = true;
    check(fixture, endings, COUNT_OF(endings));
}

static void moves_can_be_turned_off(void **state)
{
    static const struct example example = STAYS("no moves", "test %rdi,%rdi; je 1f; 1: ret; done");
    struct fixture *fixture = *state;
    fixture->options.no_moves = true;
    check(fixture, &example, 1);
}

static void only_thunks_with_the_same_arguments_are_skipped(void **state)
{
    struct fixture *fixture = *state;
    build_assembly(fixture, "begin free; nop; ret; done; begin malloc; nop; ret; done;"
                            "begin _ZdlPv; endbr64; jmp free@PLT; done;"
                            "begin _ZdaPv; jmp _ZdlPv@PLT; done;"
                            "begin calloc; jmp malloc@PLT; done;"
                            "begin memalign; jmp aligned_alloc@PLT; done;"
                            "begin aligned_alloc; jmp memalign@PLT; done");
    PLAN(fixture, fixture->built);
    const struct probe_plan *plan = fixture->plans.list.items;
    assert_null(entry_site(plan, "_ZdlPv"));
    assert_null(entry_site(plan, "_ZdaPv"));
    assert_non_null(entry_site(plan, "calloc"));
    assert_int_equal(plan->sites.count, 5); /* with free, malloc, its return and one of the ring */
}

static void random_code_gets_probes_only_on_instructions(void **state)
{
    static const char *const names[] = {"malloc",  "calloc",  "realloc", "valloc", "pvalloc",
                                        "mallocx", "rallocx", "xallocx", "_Znwm",  "_Znam"};
    static const uint8_t likely[] = {0xc3, 0x90, 0x74, 0x01, 0x02, 0xeb, 0x50, 0x48, 0x89};
    struct fixture *fixture = *state;
    uint64_t seed = 1;
    unsigned returns = 0;
    for (int round = 0; round < 40; round++) {
        char *source = NULL;
        size_t size = 0;
        FILE *text = open_memstream(&source, &size);
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            fprintf(text, "begin %s\n", names[i]);
            /* objdump shows a first branch only if all of it lies within the function. */
            for (uint64_t left = 6 + random_next(&seed) % 18; left; left--) {
                uint64_t random = random_next(&seed) >> 8;
                fprintf(text, ".byte %u\n",
                        random % 3 ? likely[random / 3 % COUNT_OF(likely)] : (uint8_t)(random / 3));
            }
            fputs("ret; done\n", text);
        }
        fclose(text);
        build_assembly(fixture, source);
        free(source);
        fixture->options.no_moves = round % 2;
        PLAN(fixture, fixture->built);
        array_each (plan, &fixture->plans.list)
            returns += assert_sites_match_objdump(plan);
    }
    assert_true(returns > 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(an_entry_moves_to_an_emulated_instruction),
        FIXTURE_TEST(an_entry_stays_without_proof),
        FIXTURE_TEST(every_return_is_found),
        FIXTURE_TEST(moves_can_be_turned_off),
        FIXTURE_TEST(only_thunks_with_the_same_arguments_are_skipped),
        FIXTURE_TEST(random_code_gets_probes_only_on_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
