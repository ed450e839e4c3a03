/* Which instructions a SYM and mallctl get, checked against binutils and jemalloc itself. */
#include "binary/arch/calling_convention.h"
#include "tests/support/trigger_fixture.h"

#define SHOP "libshop.so"

static int set_up(void **state)
{
    if (scratch_open(state))
        return 1;
    shell(
        "g++ -O2 -g -fPIC -fno-semantic-interposition -freorder-blocks-and-partition " LANDING_MARKS
        " -shared "
        "-Wl,--build-id -o $T/" SHOP " " SAMPLES "triggers.cc");
    return 0;
}

static void assert_is_entry(const struct trigger_plan *one, uint64_t function)
{
    assert_in_range(address_at(one, 0), function, function + TO_FIRST_EMULATED);
}

static void a_scope_gets_every_return_of_its_function(void **state)
{
    const struct trigger_plan *one = must_plan(SHOP, TRIGGER_SCOPE, "branchy", 0);
    FILE *listing = shell_output("objdump -d $T/" SHOP " | awk '/^[0-9a-f]+ </ {name = $2} "
                                 "name ~ /^<branchy[.>]/ && /\\tret/ {print $1}'");
    char line[64];
    size_t returns = 0;

    (void)state;
    assert_string_equal(last.said, "");
    address_of(SHOP, "branchy.cold");
    for (size_t i = 0; i < one->places.count; i++) {
        const struct trigger_site *site = &one->places.items[i].site;

        assert_int_equal(site->triggers, !(site->flags & SITE_RETURNS));
        if (site->triggers)
            continue;
        assert_non_null(fgets(line, sizeof(line), listing));
        assert_int_equal(address_at(one, i), strtoull(line, NULL, 16));
        returns++;
    }
    assert_null(fgets(line, sizeof(line), listing));
    pclose(listing);
    assert_int_equal(one->places.count, returns + 1);
    assert_true(returns > 0);

    must_plan(SHOP, TRIGGER_SCOPE, "leaves_by_pointer", 1);
    assert_said("function pointer, so some calls may be seen to end only");
}

static void triggers_on_one_function_share_a_place(void **state)
{
    struct triggers triggers = {0};
    struct error error;

    (void)state;
    triggers_add(&triggers, TRIGGER_EVENT, "nine@arg2=1", &error);
    triggers_add(&triggers, TRIGGER_EVENT_END, "libshop:nine@arg9=2", &error);
    triggers_add(&triggers, TRIGGER_STOP, "liblater:nine", &error);
    assert_int_equal(plan_files((const char *[]){SHOP}, 1, &triggers), 0);
    triggers_free(&triggers);

    const struct trigger_plan *one = last.plans.list.items;
    const struct operand *operands = one->places.items->site.operands;

    assert_int_equal(one->places.count, 1);
    assert_is_entry(one, address_of(SHOP, "nine"));
    assert_int_equal(one->triggers, 1 | 4);
    assert_true(operands[1].kind == OPERAND_REGISTER && operands[1].base == argument_register(1));
    assert_true(operands[8].kind == OPERAND_MEMORY && operands[8].base == REGISTER_SP);
    assert_int_equal(operands[8].value, NINTH_ARGUMENT);
}

static void what_cannot_be_probed_is_refused_with_the_reason(void **state)
{
    (void)state;
    assert_refused(SHOP, "branchi", "the nearest names are branchy");
    assert_said("LIBRARY:SYM");
    assert_refused(SHOP, "Cart::ad", "shop::Cart::add(int)");
    assert_refused(SHOP, "shop::Cart::add", "it fits 2 functions");
    assert_said("  libshop.so:shop::Cart::add(int)\n");
    assert_said("  libshop.so:shop::Cart::add(char const*)\n");
    assert_refused(SHOP, "folded_away", "inlined everywhere in libshop.so, as into caller");
    assert_refused(SHOP, "counter", "a variable");
    assert_refused(SHOP, "chosen", "IFUNC");
    assert_refused(LIBRARIES "libc.so.6", "memcpy", "IFUNC");
    assert_refused(SHOP, "branchy.cold", "never called");
    assert_refused(SHOP, "cloned@arg2=1", "changed its arguments, and left only cloned.");
    assert_refused(SHOP, "0x1", "no unwind data proves");
    assert_refused(SHOP, "usdt:shop:sales", "the nearest names are usdt:shop:sale");
    assert_refused(SHOP, "usdt:shop:sale@arg4=1", "the probe has 3 arguments");
}

static void the_copies_of_one_function_are_not_ambiguous(void **state)
{
    (void)state;
    must_plan(SHOP, TRIGGER_START, "cloned", 1);
    must_plan(SHOP, TRIGGER_START, "shop::Cart::Cart", 1);
    assert_string_equal(last.said, "");

    /* The deleting destructor calls the other. */
    const struct trigger_plan *one = must_plan(SHOP, TRIGGER_START, "shop::Cart::~Cart", 1);

    assert_is_entry(one, address_of(SHOP, "_ZN4shop4CartD2Ev"));
    must_plan(SHOP, TRIGGER_START, "Cart::add(int)", 1);
    assert_said("taken to mean libshop.so:shop::Cart::add(int)");
    must_plan(SHOP, TRIGGER_START, "sometimes_inlined", 1);
    assert_said("some calls were inlined, as in caller,");
    must_plan(LIBRARIES "libc.so.6", TRIGGER_START, "pthread_cond_wait", 1);
}

static void an_inlined_function_does_not_give_way_to_a_similar_name_in_a_library(void **state)
{
    const char *files[] = {SHOP, "other.so"};
    struct triggers triggers = {0};
    struct error error;

    (void)state;
    shell("echo 'namespace far { void folded_away() {} }' | g++ -shared -xc++ -o $T/other.so -");
    triggers_add(&triggers, TRIGGER_START, "folded_away", &error);
    assert_int_equal(plan_files(files + 1, 1, &triggers), 0);
    assert_int_not_equal(plan_files(files, 2, &triggers), 0);
    assert_said("inlined everywhere");
    triggers_free(&triggers);
}

static void namesakes_are_told_apart_by_offset(void **state)
{
    (void)state;
    shell("cd $T && for n in 1 2; do echo \"static int step(void) { return $n; } "
          "int use$n(void) { return step(); }\" > $n.c; done && gcc -shared -o twins.so 1.c 2.c");
    assert_refused("twins.so", "step", "it fits 2 functions");

    char *listed = strstr(last.said, "twins.so:0x");

    assert_non_null(listed);
    listed = strndup(listed, strcspn(listed, ","));
    assert_is_entry(must_plan("twins.so", TRIGGER_START, listed, 1),
                    address_of("twins.so", "step"));
    free(listed);
}

static void a_debug_file_names_private_functions(void **state)
{
    (void)state;
    shell("cd $T && objcopy --only-keep-debug " SHOP " shop.debug && strip -o bare.so " SHOP
          " && objcopy --add-gnu-debuglink=shop.debug bare.so linked.so");
    assert_refused("bare.so", "cloned", "a debug file would name");
    must_plan("linked.so", TRIGGER_START, "cloned", 1);
    assert_refused("linked.so", "folded_away", "inlined everywhere");
}

static void check_usdt(const char *file)
{
    const struct trigger_plan *one = must_plan(file, TRIGGER_EVENT, "usdt:shop:sale@arg3=1", 2);
    uint64_t semaphore =
        shell_number("objdump -h $T/" SHOP " | awk '$2 == \".probes\" {print $6}'");

    for (size_t i = 0; i < 2; i++) {
        const struct trigger_place *place = &one->places.items[i];
        char *command = text_format("readelf -n $T/" SHOP " | awk '/Location/ {print $2}' | "
                                    "sed -n %zup",
                                    i + 1);

        assert_int_equal(address_at(one, i), shell_number(command));
        assert_int_equal(place->semaphore, semaphore);
        assert_int_equal(place->site.flags,
                         SITE_USDT | (NOP_IS_EMULATED ? 0 : SITE_SINGLE_STEPPED));
        assert_int_equal(place->site.operands[2].kind, OPERAND_CONSTANT);
        assert_int_equal(place->site.operands[2].value, 42 + i);
        free(command);
    }
}

static void a_usdt_probe_has_all_its_sites_also_after_prelinking(void **state)
{
    (void)state;
    check_usdt(SHOP);
    /* Takes 4096 off the three addresses of each note, as if the file had moved up since. */
    shell("cd $T && objcopy --dump-section .note.stapsdt=notes " SHOP " && /usr/bin/python3 -c '\n"
          "import re, struct\n"
          "old = open(\"notes\", \"rb\").read()\n"
          "new = re.sub(b\"(?s)(?<=stapsdt\\0).{24}\", lambda words: struct.pack(\"3q\", "
          "*(word - 4096 for word in struct.unpack(\"3q\", words[0]))), old)\n"
          "open(\"moved.so\", \"wb\").write(open(\"" SHOP "\", \"rb\").read().replace(old, new))'");
    check_usdt("moved.so");
}

static void check_mibs(const char *program, const char *file)
{
    static const char *const controls[CONTROL_OTHER] = {
        [CONTROL_DUMP] = "prof.dump",
        [CONTROL_NEW_ARENA] = "arenas.create",
        [CONTROL_EPOCH] = "epoch",
        [CONTROL_STATISTICS] = "stats",
    };
    char *command = text_format(
        "$T/%s version prof.dump arenas.create epoch stats arena.4096.purge arena.0.dirty_decay_ms "
        "thread.tcache.flush arenas.bin.3.size stats.arenas.0.bins.2.mutex.num_ops "
        "stats.arenas.4096.lextents.1.nmalloc experimental.arenas.0.pactivep",
        program);
    FILE *output = shell_output(command);
    const struct trigger_site *by_mib = NULL;
    unsigned entries = 0;
    char line[256];

    assert_int_equal(plan_files(&file, 1, NULL), 0);
    assert_int_equal(last.plans.list.count, 1);
    array_each (place, &last.plans.list.items->places) {
        entries += place->site.flags & MALLCTL_SITES && place->site.flags & SITE_RESULT_FOLLOWS;
        if (place->site.flags & SITE_MALLCTL_BY_MIB)
            by_mib = &place->site;
    }
    assert_int_equal(entries, 1 + MIB_CALLS_HAVE_RESULTS);
    assert_non_null(by_mib);
    while (by_mib && fgets(line, sizeof(line), output)) {
        uint64_t mib[MAX_MIB] = {0};
        size_t length = 0;
        char *at = strchr(line, ' ');

        for (*at++ = '\0'; *at != '\n';)
            mib[length++] = strtoull(at, &at, 10);

        char *name = mib_name(last.plans.list.items->names, mib, length);

        assert_string_equal(name, line);
        free(name);
        for (size_t i = 0; i < CONTROL_OTHER; i++)
            if (controls[i] && strcmp(controls[i], line) == 0)
                assert_memory_equal(&by_mib->mibs[i],
                                    (&(struct mib_start){length, {mib[0], mib[1]}}),
                                    sizeof(struct mib_start));
    }
    assert_int_equal(pclose(output), 0);
    free(command);
}

static void mibs_have_the_names_that_jemalloc_gives_them(void **state)
{
    (void)state;
    shell("gcc -c -o $T/mibs.o " SAMPLES "mibs.c && cd $T && gcc -o shared mibs.o -ljemalloc && "
          "gcc -no-pie -o fixed mibs.o -l:libjemalloc.a -lm -Wl,-S && "
          "gcc -o packed mibs.o -ljemalloc_pic -lm -s -rdynamic -Wl,-z,pack-relative-relocs && "
          "objcopy --redefine-sym mallctl=_rjem_mallctl --redefine-sym "
          "mallctlbymib=je_mallctlbymib fixed prefixed");
    check_mibs("shared", LIBRARIES "libjemalloc.so.2");
    check_mibs("prefixed", "prefixed");
    check_mibs("packed", "packed");

    char *name = mib_name(NULL, (const uint64_t[]){7, UINT64_MAX}, 2);

    assert_string_equal(name, "7.18446744073709551615");
    free(name);
}

static void only_the_mallctl_that_calls_reach_is_planned(void **state)
{
    const char *files[] = {SHOP, LIBRARIES "libc.so.6", LIBRARIES "libjemalloc.so.2", "copy.so"};

    (void)state;
    shell("cp " LIBRARIES "libjemalloc.so.2 $T/copy.so");
    assert_int_equal(plan_files(files, 2, NULL), 0);
    assert_int_equal(last.plans.list.count, 0);
    assert_int_equal(plan_files(files, 4, NULL), 0);
    assert_int_equal(last.plans.list.count, 1);
    assert_string_equal(object_name(last.plans.list.items->object), files[2]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scope_gets_every_return_of_its_function),
        cmocka_unit_test(triggers_on_one_function_share_a_place),
        cmocka_unit_test(what_cannot_be_probed_is_refused_with_the_reason),
        cmocka_unit_test(the_copies_of_one_function_are_not_ambiguous),
        cmocka_unit_test(an_inlined_function_does_not_give_way_to_a_similar_name_in_a_library),
        cmocka_unit_test(namesakes_are_told_apart_by_offset),
        cmocka_unit_test(a_debug_file_names_private_functions),
        cmocka_unit_test(a_usdt_probe_has_all_its_sites_also_after_prelinking),
        cmocka_unit_test(mibs_have_the_names_that_jemalloc_gives_them),
        cmocka_unit_test(only_the_mallctl_that_calls_reach_is_planned),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
