/* Which programs are refused for their CPU, and in what words. */
#include "process/program_cpu.h"

#include "binary/arch/elf_abi.h"
#include "tests/support/scratch.h"

#include <elf.h>
#include <errno.h>

#define IS_X86 (native_elf_machine == EM_X86_64)

/* Gives the refusal, or "". */
static const char *refusal(const char *name, uint8_t class, uint8_t order, uint16_t machine)
{
    static struct error error;
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, class, order},
                         .e_machine = order == ELFDATA2MSB ? __builtin_bswap16(machine) : machine};
    FILE *file = fopen(name, "w");

    assert_int_equal(fwrite(&header, sizeof(header), 1, file), 1);
    fclose(file);

    int result = program_check_cpu(name, "scan", "it", &error);
    if (!result)
        return "";
    assert_int_equal(result, -ENOTSUP);
    assert_non_null(
        strstr(error.cause, IS_X86 ? "memtrace is for x86-64" : "memtrace is for arm64"));
    return error.cause;
}

static void a_program_for_another_cpu_is_refused_by_both_names(void **state)
{
    (void)state;
    assert_string_equal(refusal("own", ELFCLASS64, ELFDATA2LSB, native_elf_machine), "");
    assert_non_null(strstr(refusal("a", ELFCLASS64, ELFDATA2LSB, IS_X86 ? EM_AARCH64 : EM_X86_64),
                           IS_X86 ? "cannot scan it: it is a program for arm64,"
                                  : "cannot scan it: it is a program for x86-64,"));
    assert_non_null(strstr(refusal("b", ELFCLASS32, ELFDATA2LSB, EM_ARM), "for 32-bit Arm,"));
    assert_non_null(strstr(refusal("c", ELFCLASS32, ELFDATA2LSB, EM_386), "for 32-bit x86,"));
    assert_non_null(strstr(refusal("d", ELFCLASS64, ELFDATA2MSB, EM_S390), "for s390x,"));
    assert_non_null(strstr(refusal("e", ELFCLASS32, ELFDATA2LSB, native_elf_machine), "32-bit"));
    assert_non_null(strstr(refusal("f", ELFCLASS64, ELFDATA2MSB, native_elf_machine), "another"));
    assert_int_equal(program_check_cpu("missing", "scan", "it", &(struct error){0}), 0);
}

static const char *refusal_of_native(const char *name)
{
    return refusal(name, ELFCLASS64, ELFDATA2LSB, native_elf_machine);
}

static void qemu_is_refused_only_as_the_user_mode_of_another_cpu(void **state)
{
    (void)state;
    assert_non_null(strstr(refusal_of_native("qemu-arm"), "running a program for 32-bit Arm,"));
    assert_non_null(strstr(refusal_of_native("qemu-riscv64-static"), "for 64-bit RISC-V,"));
    assert_string_equal(refusal_of_native(IS_X86 ? "qemu-x86_64" : "qemu-aarch64"), "");
    assert_string_equal(refusal_of_native("qemu-system-arm"), "");
    assert_string_equal(refusal_of_native("qemu-img"), "");
    assert_int_equal(symlink("qemu-arm", "exe"), 0);
    assert_int_equal(program_check_cpu("exe", "scan", "it", &(struct error){0}), -ENOTSUP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_program_for_another_cpu_is_refused_by_both_names),
        SCRATCH_TEST(qemu_is_refused_only_as_the_user_mode_of_another_cpu),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
