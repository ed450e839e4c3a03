/* The decoder, against objdump's listing of real libraries and against the CPU. */
#include "binary/arch/decoder.h"
#include "binary/arch/elf_abi.h"
#include "tests/support/probe_fixture.h"

static bool is_among(const char *name, const char *names)
{
    char padded[40];

    snprintf(padded, sizeof(padded), " %s ", name);
    return strstr(names, padded);
}

/* The bit of the general register that the text begins with, or 0. */
static uint32_t register_bit_of(const char *text)
{
    if (text_starts_with(text, "sp"))
        return REGISTER_BIT(DWARF_SP);
    return strchr("xw", text[0]) && text[1] >= '0' && text[1] <= '9'
               ? REGISTER_BIT(strtoul(text + 1, NULL, 10))
               : 0;
}

static uint32_t written_by(const char *name, const char *operands)
{
    const char *base = strrchr(operands, '['), *second = strstr(operands, ", ");
    uint32_t written = 0;

    if (!text_starts_with(name, "st") && !is_among(name, " cmp cmn tst ccmp ccmn "))
        written = register_bit_of(operands);
    if (is_among(name, " ldp ldpsw ldnp ") && second)
        written |= register_bit_of(second + 2);
    if (base && (strstr(base, "]!") || strstr(base, "], #")))
        written |= register_bit_of(base + 1);
    return written;
}

static enum flow flow_of(const char *name)
{
    if (text_starts_with(name, "b.") || is_among(name, " cbz cbnz tbz tbnz "))
        return FLOW_BRANCH;
    if (is_among(name, " b br "))
        return name[1] ? FLOW_INDIRECT : FLOW_JUMP;
    if (is_among(name, " bl blr "))
        return FLOW_CALL;
    return is_among(name, " ret ")       ? FLOW_RETURN
           : is_among(name, " brk udf ") ? FLOW_STOP
                                         : FLOW_NEXT;
}

static bool agrees(const struct instruction *decoded, const char *name, const char *operands)
{
    const struct effect *effect = &decoded->effect;
    const char *last = strrchr(operands, ' '), *constant = strchr(operands, '#');
    uint32_t written = effect->clobbered | (effect->sp_addend ? REGISTER_BIT(DWARF_SP) : 0);

    if (decoded->flow != flow_of(name))
        return is_among(name, " ret ") && operands[0] && decoded->flow == FLOW_INDIRECT;
    if (decoded->target && decoded->target != strtoull(last ? last : operands, NULL, 16))
        return false;
    if (is_among(name, " and orr eor tst mov ") && register_bit_of(operands) && constant &&
        !strstr(operands, "sl #") && !strstr(operands, "sr #") && !strstr(operands, "ror #") &&
        decoded->immediate != (uint32_t)strtoull(constant + 1, NULL, 0))
        return false;
    return !effect->is_known || (written == written_by(name, operands) &&
                                 !effect->stored == !text_starts_with(name, "st"));
}

static void check_library(const char *path)
{
    struct decoder *decoder = decoder_open();
    FILE *objdump = start(text_format("objdump -d -j .text %s", path), "r");
    size_t count = 0, known = 0, wrong = 0;

    for (char line[1024]; fgets(line, sizeof(line), objdump);) {
        char *at, name[32] = "", operands[128] = "";
        uint64_t address = strtoull(line, &at, 16);
        struct instruction decoded;

        if (*at != ':' || at == line)
            continue;

        uint32_t word = (uint32_t)strtoul(at + 1, &at, 16);
        if (sscanf(at, " %31s%*[\t]%127[^</\n]", name, operands) < 1 || name[0] == '.')
            continue;
        for (size_t end = strlen(operands); end && strchr(" \t", operands[end - 1]);)
            operands[--end] = '\0';
        assert_true(decoder_decode(decoder, (uint8_t *)&word, sizeof(word), address, &decoded));
        assert_int_equal(instruction_is_call((uint8_t *)&word, sizeof(word)),
                         decoded.flow == FLOW_CALL);
        count++;
        known += decoded.effect.is_known || decoded.flow != FLOW_NEXT;
        if (!agrees(&decoded, name, operands) && wrong++ < 20)
            print_error("the decoder is wrong about %s", line);
    }
    assert_int_equal(pclose(objdump), 0);
    assert_int_equal(wrong, 0);
    assert_true(count > 10000 && known > count / 100 * 98);
    decoder_close(decoder);
}

static void real_code_is_decoded_as_objdump_lists_it(void **state)
{
    (void)state;
    check_library(GLIBC);
    check_library(JEMALLOC);
}

static void an_address_is_completed_by_the_instruction_that_uses_its_page(void **state)
{
    static const uint32_t code[] = {
        0xb0000013, /* adrp x19, one page on */
        0x94000000, /* bl . */
        0x91004261, /* add x1, x19, #16 */
        0xb9400822, /* ldr w2, [x1, #8] */
        0x94000000, /* bl . */
        0xb9400822, /* ldr w2, [x1, #8] */
    };
    struct decoder *decoder = decoder_open();
    instruction_list list = {0};

    (void)state;
    assert_true(decoder_decode_all(decoder, (const uint8_t *)code, sizeof(code), 0x5ff0, &list));
    assert_true(list.items[2].takes_target && list.items[2].target == 0x6010);
    assert_true(list.items[3].loads_target && list.items[3].target == 0x6018);
    assert_int_equal(list.items[5].target, 0);
    list.count = 0;
    /* A small program has code in its first page. */
    assert_true(decoder_decode_all(decoder, (const uint8_t *)code, sizeof(code), -0x1000, &list));
    assert_true(list.items[2].takes_target && list.items[2].target == 16);
    array_free(&list);
    decoder_close(decoder);
}

static void a_stub_with_a_landing_mark_has_its_size_and_slot(void **state)
{
    /* bti c; adrp x16, one page on; ldr x17, [x16, #24]; add x16, x16, #24; br x17; nop; bti c */
    static const uint32_t code[] = {0xd503245f, 0xb0000010, 0xf9400e11, 0x91006210,
                                    0xd61f0220, 0xd503201f, 0xd503245f};
    struct decoder *decoder = decoder_open();

    (void)state;
    assert_int_equal(plt_stub_size(0, (const uint8_t *)code, sizeof(code)), 24);
    assert_int_equal(plt_stub_slot(decoder, (const uint8_t *)code, 24, 0x5ffc), 0x7018);
    decoder_close(decoder);
}

#define CPU_TAKES(name, number)                                                          \
    __asm__ volatile("msr nzcv, %1; cset %0, " #name : "=r"(taken) : "r"(flags) : "cc"); \
    assert_int_equal(branch_is_taken(number, flags), taken)

static void each_condition_is_read_as_the_cpu_reads_it(void **state)
{
    (void)state;
    for (uint64_t flags = 0, taken; flags < 1ULL << 32; flags += 1 << 28) {
        CPU_TAKES(eq, 0);
        CPU_TAKES(ne, 1);
        CPU_TAKES(cs, 2);
        CPU_TAKES(cc, 3);
        CPU_TAKES(mi, 4);
        CPU_TAKES(pl, 5);
        CPU_TAKES(vs, 6);
        CPU_TAKES(vc, 7);
        CPU_TAKES(hi, 8);
        CPU_TAKES(ls, 9);
        CPU_TAKES(ge, 10);
        CPU_TAKES(lt, 11);
        CPU_TAKES(gt, 12);
        CPU_TAKES(le, 13);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_code_is_decoded_as_objdump_lists_it),
        cmocka_unit_test(an_address_is_completed_by_the_instruction_that_uses_its_page),
        cmocka_unit_test(a_stub_with_a_landing_mark_has_its_size_and_slot),
        cmocka_unit_test(each_condition_is_read_as_the_cpu_reads_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
