/* Where calls are seen to end. The examples are also run, an instruction at a time, so that the CPU
 * itself shows whether the sites give each call's result. */
#include "binary/arch/decoder.h"
#include "tests/support/probe_assembly.h"

#include "bpf/call_end.h"

#include <dlfcn.h>
#include <signal.h>
#include <ucontext.h>

#define TRAP_FLAG 0x100
#define PATHS 4

/* `take` is called with each number below PATHS, and with a buffer. */
static const struct example {
    const char *behaviour;
    const char *source;
} examples[] = {
    {"the last branch before the return",
     "lea 7(%rdi),%r11; cmp $9,%rdi; exit1: je 1f; mov %rdi,(%rsi); mov %r11,%rax; ret; 1: ud2"},
    {"both sides of one branch",
     "lea 7(%rdi),%rax; cmp $1,%rdi; exit1: je 1f; ret; 1: xor %eax,%eax; ret"},
    {"before branches that all give one result",
     "lea 7(%rdi),%rax; cmp $1,%rdi; exit1: je 1f; cmp $2,%rdi; je 1f; movq $0,(%rsi); 1: ret"},
    {"a frame and a saved register",
     "push %rbx; sub $32,%rsp; lea 7(%rdi),%rbx; call 2f; cmp $9,%rdi; exit1: je 1f;"
     "add $32,%rsp; mov %rbx,%rax; pop %rbx; ret; 1: ud2; done; local other; 2: ret"},
    {"a frame pointer",
     "push %rbp; mov %rsp,%rbp; push %rbx; sub %rdi,%rsp; lea 7(%rdi),%rax; exit1: jmp 1f;"
     "1: lea -8(%rbp),%rsp; pop %rbx; leave; ret"},
    {"a shared epilogue, with the failure apart",
     "cmp $1,%rdi; je 1f; lea 7(%rdi),%rax; exit1: jmp 2f; 1: exit2: xor %eax,%eax; 2: ret"},
    {"a result that is made after the last branch",
     "cmp $9,%rdi; je 1f; lea 7(%rdi),%rax; exit1: ret; 1: ud2"},
    {"a result that is cut to 32 bits",
     "lea -7(%rdi),%rdx; cmp $9,%rdi; je 1f; mov %edx,%eax; exit1: ret; 1: ud2"},
    {"a result that is chosen by cmov",
     "lea 7(%rdi),%rax; cmp $9,%rdi; je 1f; cmp $1,%rdi; cmove %rdi,%rax; exit1: ret; 1: ud2"},
    {"a result that is popped",
     "push %rdi; mov $7,%eax; cmp $9,%rdi; je 1f; pop %rax; exit1: ret; 1: ud2"},
    {"an instruction with hidden writes",
     "lea 7(%rdi),%rax; cmp $9,%rdi; je 1f; mul %rdi; exit1: ret; 1: ud2"},
    {"a call after the last branch",
     "lea 7(%rdi),%rax; cmp $9,%rdi; je 1f; call 2f; exit1: ret; 1: ud2; done;"
     "local other; 2: inc %rax; ret"},
    {"a chunk header that is written last",
     "lea 16(%rsi),%rax; cmp $9,%rdi; je 1f; mov %rdi,8(%rsi); exit1: ret; 1: ud2"},
    {"two sides with results in different registers",
     "lea 7(%rdi),%rcx; lea 9(%rdi),%rdx; cmp $1,%rdi; je 1f; mov %rcx,%rax; exit1: ret;"
     "1: mov %rdx,%rax; exit2: ret"},
    {"a loop before the return",
     "mov $7,%eax; lea 1(%rdi),%rcx; 1: inc %rax; dec %rcx; exit1: jne 1b; ret"},
    {"a frame too large for a cookie",
     "sub $2048,%rsp; lea 7(%rdi),%rax; jmp 1f; 1: add $2048,%rsp; exit1: ret"},
    {"a jump table, which may lead past any branch",
     "lea 7(%rdi),%rax; lea 1f(%rip),%rdx; xor %ecx,%ecx; cmp $1,%rdi; je 2f;"
     "add %rcx,%rdx; jmp *%rdx; 2: jmp 1f; 1: exit1: ret"},
    {"a tail call", "lea 7(%rdi),%rdx; cmp $9,%rdi; je 1f; exit1: jmp 2f; 1: ud2; done;"
                    "local other; 2: mov %rdx,%rax; ret"},
};

/* What the handler of each step works with. */
static struct {
    const struct probe_plan *plan;
    uintptr_t bias;
    uint64_t entry;
    uint64_t entry_sp;
    bool has_ended;
    uint64_t end_sp;
    uint64_t result;
} run;

static void on_step(int signal, siginfo_t *info, void *context)
{
    static const int order[DWARF_REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                               REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                               REG_R12, REG_R13, REG_R14, REG_R15};
    static struct walk walk;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint64_t ip = (uint64_t)registers[REG_RIP], sp = (uint64_t)registers[REG_RSP];

    (void)signal;
    if (info->si_code != TRAP_TRACE)
        registers[REG_EFL] |= TRAP_FLAG;
    if (ip == run.entry)
        run.entry_sp = sp;
    if (run.entry_sp && sp > run.entry_sp)
        registers[REG_EFL] &= ~TRAP_FLAG;
    for (size_t i = 0; i < DWARF_REGISTERS; i++)
        walk.registers[i] = (uint64_t)registers[order[i]];
    array_each (site, &run.plan->sites) {
        struct call_end end = site->cookie.end;
        uint32_t kind = call_end_kind(end, (uint64_t)registers[REG_EFL]);

        if (run.has_ended || site->cookie.role != ROLE_RETURN || kind == END_NOT_YET ||
            site_address(run.plan, site) != ip - run.bias)
            continue;
        run.has_ended = true;
        run.end_sp = call_end_sp(&walk, end);
        run.result = call_end_result(&walk, end, kind);
    }
}

static bool sites_give_result(uint64_t (*take)(uint64_t, void *), uint64_t argument)
{
    uint64_t buffer[4];

    run.entry_sp = 0;
    run.has_ended = false;
    raise(SIGTRAP);

    uint64_t result = take(argument, buffer);
    return run.has_ended && run.result == result && run.end_sp == run.entry_sp;
}

static bool ends_as_labelled(struct fixture *fixture, const char *body, const uint64_t *arguments,
                             size_t count)
{
    char *source = text_format("begin take; nop; %s; done", body);
    struct labels found = {0};
    Dl_info file;

    build_assembly(fixture, source);
    free(source);
    plan_named(fixture, "take");
    run.plan = fixture->plans.list.items;
    array_each (site, &run.plan->sites) {
        uint64_t address = site->cookie.role == ROLE_RETURN ? site_address(run.plan, site) : 0;

        found.exit_sum += address * address;
    }

    bool is_right = found.exit_sum == read_labels(fixture->built).exit_sum;
    void *library = dlopen(fixture->built, RTLD_NOW);
    void *take = dlsym(library, "take");
    assert_true(dladdr(take, &file));
    run.bias = (uintptr_t)file.dli_fbase;
    run.entry = (uintptr_t)take;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    for (size_t i = 0; i < count; i++)
        is_right &= sites_give_result((uint64_t(*)(uint64_t, void *))take, arguments[i]);
    dlclose(library);
    return is_right;
}

static void a_call_ends_at_the_cheapest_sites_that_know_its_result(void **state)
{
    static const uint64_t paths[PATHS] = {0, 1, 2, 3};
    unsigned wrong = 0;

    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        if (!ends_as_labelled(*state, examples[i].source, paths, PATHS)) {
            print_error("wrong ends: %s\n", examples[i].behaviour);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

static void each_condition_is_read_as_the_cpu_reads_it(void **state)
{
    static const unsigned bits[] = {0, 2, 6, 7, 11};
    uint64_t flags[1U << COUNT_OF(bits)] = {0};

    for (size_t i = 0; i < COUNT_OF(flags); i++)
        for (size_t bit = 0; bit < COUNT_OF(bits); bit++)
            flags[i] |= (i >> bit & 1) << bits[bit];
    for (unsigned condition = 0; condition < 16; condition++) {
        /* The short and the long form take turns. Either one jumps over the first return. */
        char *body = text_format("mov $7,%%eax; or $%u,%%rdi; push %%rdi; popf;"
                                 "exit1: .byte %s+%u,%s; ret; xor %%eax,%%eax; ret",
                                 TRAP_FLAG, condition % 3 ? "0x70" : "0x0f,0x80", condition,
                                 condition % 3 ? "1" : "1,0,0,0");

        if (!ends_as_labelled(*state, body, flags, COUNT_OF(flags)))
            fail_msg("condition %u is misread", condition);
        free(body);
    }
}

/* objdump shows an instruction's bytes and then, after a tab, its text. */
static void check_harmless(const struct probe_plan *plan)
{
    struct table sites = TABLE_OF(bool);
    struct decoder *decoder = decoder_open();
    FILE *objdump =
        start(text_format("objdump -dz --insn-width=15 %s", object_name(plan->object)), "r");

    array_each (site, &plan->sites)
        table_put(&sites, site_address(plan, site));
    for (char line[1024]; fgets(line, sizeof(line), objdump);) {
        char *at, *text = strrchr(line, '\t');
        uint64_t address = strtoull(line, &at, 16);
        uint8_t bytes[15];
        size_t size = 0;

        if (!text || *at != ':' || at + 1 == text)
            continue;
        for (at += 2; size < sizeof(bytes) && *at != ' ' && at < text; at += 3)
            bytes[size++] = (uint8_t)strtoul(at, NULL, 16);

        char *name = strchr(text, '<');
        if (name)
            *name = '\0';
        bool is_call = strstr(text, "call ");
        struct instruction decoded;
        if ((decoder_decode(decoder, bytes, size, address, &decoded) &&
             decoded.flow == FLOW_CALL) != is_call)
            fail_msg("the decoder is wrong about %s", line);
        if (instruction_is_call(bytes, size) != is_call)
            fail_msg("instruction_is_call is wrong about %s", line);
        if (table_remove(&sites, address) &&
            (is_call || (strstr(text, "nop") && (size == 5 || size == 10))))
            fail_msg("%s has a site on %s", object_name(plan->object), line);
    }
    assert_int_equal(pclose(objdump), 0);
    assert_int_equal(sites.count, 0);
    decoder_close(decoder);
    table_free(&sites);
}

static void no_site_in_a_real_allocator_is_on_a_call_or_a_long_nop(void **state)
{
    static const char *const allocators[] = {REAL_ALLOCATORS};
    struct fixture *fixture = *state;

    for (size_t i = 0; i < COUNT_OF(allocators); i++) {
        PLAN(fixture, allocators[i]);
        check_harmless(fixture->plans.list.items);
    }
}

static void a_call_is_known_by_its_opcode_even_if_far_or_cut_short(void **state)
{
    static const struct {
        const char *text;
        uint8_t bytes[5];
        uint8_t size;
        bool is_call;
    } cases[] = {
        {"call .+5", {0xe8, 0, 0, 0, 0}, 5, true},
        {"call *%r11", {0x41, 0xff, 0xd3}, 3, true},
        {"lcall *(%rax)", {0xff, 0x18}, 2, true},
        {"rex.W lcall *8(%rsp)", {0x48, 0xff, 0x5c, 0x24, 0x08}, 5, true},
        {"a call without its distance", {0xf2, 0xe8}, 2, true},
        {"dec %eax", {0xff, 0xc8}, 2, false},
        {"jmp *%rax", {0xff, 0xe0}, 2, false},
        {"ljmp *(%rax)", {0xff, 0x28}, 2, false},
        {"push (%rax)", {0xff, 0x30}, 2, false},
        {"a call that lies past the end", {0x41, 0xe8}, 1, false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (instruction_is_call(cases[i].bytes, cases[i].size) != cases[i].is_call)
            fail_msg("instruction_is_call is wrong about %s", cases[i].text);
    }
}

/* Gives each of six entry points the same body, and plans them. */
static void plan_crafted(struct fixture *fixture, const char *body, const char *rest)
{
    char *source = text_format(".irp name,malloc,calloc,realloc,memalign,valloc,pvalloc\n"
                               "begin \\name; push %%rbx; pop %%rbx; %s; done\n.endr\n%s",
                               body, rest);

    build_assembly(fixture, source);
    free(source);
    PLAN(fixture, fixture->built);
}

/* The hot one, malloc, is planned first. */
static void assert_last_have_gaps(const struct fixture *fixture, size_t count)
{
    const struct probe_plan *plan = fixture->plans.list.items;

    assert_int_equal(fixture->plans.gaps.count, count);
    array_each (gap, &fixture->plans.gaps) {
        assert_non_null(strstr(gap->reason, "too much code"));
        assert_true(entry_site(plan, gap->function)->cookie.flags & PROBE_MAY_ESCAPE);
        assert_int_equal(ends_in(fixture, fixture->built, gap->function), 0);
    }
    assert_false(entry_site(plan, "malloc")->cookie.flags & PROBE_MAY_ESCAPE);
    assert_true(ends_in(fixture, fixture->built, "malloc") > 0);
}

static void entry_points_past_the_budget_of_instructions_get_gaps(void **state)
{
    struct fixture *fixture = *state;

    /* 524,288 instructions are enough for four times 120,000. */
    plan_crafted(fixture, "jmp chain", "local chain; .fill 120000,2,0x0074; ret; done");
    assert_last_have_gaps(fixture, 2);
}

static void entry_points_past_the_budget_of_sites_get_gaps(void **state)
{
    struct fixture *fixture = *state;

    /* Each word is `jz +1; ret`. 8,192 sites are enough for four times 2,001. */
    plan_crafted(fixture, ".fill 2000,3,0xc30174; ret", "");
    assert_last_have_gaps(fixture, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_call_ends_at_the_cheapest_sites_that_know_its_result),
        FIXTURE_TEST(each_condition_is_read_as_the_cpu_reads_it),
        FIXTURE_TEST(no_site_in_a_real_allocator_is_on_a_call_or_a_long_nop),
        FIXTURE_TEST(a_call_is_known_by_its_opcode_even_if_far_or_cut_short),
        FIXTURE_TEST(entry_points_past_the_budget_of_instructions_get_gaps),
        FIXTURE_TEST(entry_points_past_the_budget_of_sites_get_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
