#include "process/program_cpu.h"

#include "base/descriptors.h"
#include "binary/arch/elf_abi.h"
#include "binary/elf/object.h"

#include <byteswap.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define EMULATOR_PREFIX "qemu-"

static const struct cpu {
    const char *name;
    const char *emulator; /* how the name of QEMU's program for its user mode goes on */
    uint16_t machine;
    uint8_t class;
    uint8_t order;
    bool has_memtrace;
} cpus[] = {
    {"x86-64", "x86_64", EM_X86_64, ELFCLASS64, ELFDATA2LSB, true},
    {"arm64", "aarch64", EM_AARCH64, ELFCLASS64, ELFDATA2LSB, true},
    {"32-bit x86", "i386", EM_386, ELFCLASS32, ELFDATA2LSB, false},
    {"32-bit Arm", "arm", EM_ARM, ELFCLASS32, ELFDATA2LSB, false},
    {"64-bit RISC-V", "riscv64", EM_RISCV, ELFCLASS64, ELFDATA2LSB, false},
    {"64-bit PowerPC", "ppc64le", EM_PPC64, ELFCLASS64, ELFDATA2LSB, false},
    {"64-bit MIPS", "mips64el", EM_MIPS, ELFCLASS64, ELFDATA2LSB, false},
    {"s390x", "s390x", EM_S390, ELFCLASS64, ELFDATA2MSB, false},
};

static const struct cpu other_narrow = {.name = "another 32-bit CPU", .class = ELFCLASS32};
static const struct cpu other_wide = {.name = "another CPU", .class = ELFCLASS64};

static const struct cpu *cpu_with(uint16_t machine, uint8_t class, uint8_t order)
{
    for (const struct cpu *cpu = cpus; cpu < cpus + COUNT_OF(cpus); cpu++)
        if (cpu->machine == machine && cpu->class == class && cpu->order == order)
            return cpu;
    return class == ELFCLASS32 ? &other_narrow : &other_wide;
}

/* NULL if it is no ELF file. Both classes have the machine in the same place. */
static const struct cpu *cpu_of_file(const char *path)
{
    int path_fd = open(path, O_PATH | O_CLOEXEC);
    int fd = path_fd < 0 ? -1 : object_reopen_regular(path_fd);
    Elf32_Ehdr header;
    bool is_read = fd >= 0 && pread(fd, &header, sizeof(header), 0) == sizeof(header);

    close_if_open(fd);
    if (!is_read || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;

    uint8_t order = header.e_ident[EI_DATA];
    return cpu_with(order == ELFDATA2MSB ? bswap_16(header.e_machine) : header.e_machine,
                    header.e_ident[EI_CLASS], order);
}

/* NULL unless its name is as qemu-arm or qemu-arm-static. */
static const struct cpu *cpu_emulated_by(const char *path)
{
    char target[PATH_MAX] = "";
    const char *name = basename(readlink(path, target, sizeof(target) - 1) > 0 ? target : path);

    if (!text_starts_with(name, EMULATOR_PREFIX))
        return NULL;
    name += strlen(EMULATOR_PREFIX);

    size_t length = strcspn(name, "- ");
    for (const struct cpu *cpu = cpus; cpu < cpus + COUNT_OF(cpus); cpu++)
        if (strlen(cpu->emulator) == length && text_starts_with(name, cpu->emulator))
            return cpu;
    return NULL;
}

int program_check_cpu(const char *path, const char *verb, const char *subject, struct error *error)
{
    const struct cpu *own = cpu_with(native_elf_machine, ELFCLASS64, ELFDATA2LSB);
    const struct cpu *cpu = cpu_of_file(path);
    bool is_emulator = cpu == own;

    if (is_emulator)
        cpu = cpu_emulated_by(path);
    if (!cpu || cpu == own)
        return 0;
    error_set(error, -ENOTSUP, "cannot %s %s: it %s a program for %s, and this memtrace is for %s",
              verb, subject, is_emulator ? "is QEMU, running" : "is", cpu->name, own->name);
    if (cpu->has_memtrace)
        return error_remedy(error, -ENOTSUP,
                            "run it and memtrace on an %s machine, or build it for %s", cpu->name,
                            own->name);
    return error_remedy(error, -ENOTSUP, "build the program for %s", own->name);
}
