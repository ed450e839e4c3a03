#include "binary/symbol/kallsyms.h"

#include "binary/arch/trap_functions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Modules and BPF programs come and go, but a reading takes tens of milliseconds. */
#define STALE_AFTER_NS (60 * NS_PER_S)
/* The file gives no sizes. */
#define LARGEST_FUNCTION (256ULL * 1024)

static void read_line(struct kallsyms *kallsyms, char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);

    if (!address || rest[0] != ' ' || !rest[1] || rest[2] != ' ' || !strchr("tTwW", rest[1]))
        return;

    char *name = rest + 3;
    name[strcspn(name, "\t\n ")] = '\0';
    /* The padding before each function. */
    if (text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_"))
        return;
    if (!strcmp(name, "_stext"))
        kallsyms->image_start = address;

    bool ends_image = !strcmp(name, "_etext");
    if (ends_image)
        kallsyms->image_end = address;
    *array_add(&kallsyms->symbols) =
        (struct kernel_symbol){address, (uint32_t)kallsyms->text.count, !ends_image};
    do
        *array_add(&kallsyms->text) = *name;
    while (*name++);
}

/* Of several names for an address the last wins, since the labels of sections come first. */
static int by_address(const void *left, const void *right)
{
    const struct kernel_symbol *one = left, *other = right;

    if (one->address != other->address)
        return one->address < other->address ? -1 : 1;
    return (one->name > other->name) - (one->name < other->name);
}

static void read_symbols(struct kallsyms *kallsyms)
{
    FILE *file = fopen(kallsyms->path, "re");
    char line[1024];

    kallsyms->symbols.count = kallsyms->text.count = 0;
    while (file && fgets(line, sizeof(line), file))
        read_line(kallsyms, line);
    if (file)
        fclose(file);
    if (kallsyms->symbols.count)
        qsort(kallsyms->symbols.items, kallsyms->symbols.count, sizeof(struct kernel_symbol),
              by_address);
    else
        log_line("%s shows no addresses, so kernel frames have no names; see kernel.kptr_restrict",
                 kallsyms->path);
    kallsyms->read_at_ns = clock_now_ns();
}

const char *kallsyms_name(struct kallsyms *kallsyms, uint64_t address)
{
    bool in_image = address >= kallsyms->image_start && address < kallsyms->image_end;

    if (!kallsyms->read_at_ns || (!in_image && kallsyms->symbols.count &&
                                  clock_now_ns() - kallsyms->read_at_ns > STALE_AFTER_NS))
        read_symbols(kallsyms);

    size_t count = array_count_while(symbol, &kallsyms->symbols, symbol->address <= address);
    const struct kernel_symbol *last = count ? &kallsyms->symbols.items[count - 1] : NULL;
    if (!last || !last->is_code || address - last->address >= LARGEST_FUNCTION)
        return NULL;
    return kallsyms->text.items + last->name;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    array_free(&kallsyms->symbols);
    array_free(&kallsyms->text);
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

/* A program is called bpf_prog_TAG_NAME. Any stack inside one holds its entry point. */
static bool is_our_program(const char *name)
{
    static const char *const programs[] = {
        "heap_entry",          "page_fault",
        "cpu_sample",          "fault_sample",
        "thread_switch",       "system_call_entry",
        "system_call_exit",    "process_exec",
        "process_fork",        "thread_exit",
        "trigger_hit",         "before_write_lock",
        "before_mapping_lock", NULL,
    };
    static const char prefix[] = "bpf_prog_";

    if (!text_starts_with(name, prefix))
        return false;
    name += sizeof(prefix) - 1;
    name += strspn(name, "0123456789abcdef");
    return *name == '_' && is_among(name + 1, programs);
}

bool kernel_function_is_probing(const char *name)
{
    /* The kernel calls these for every process, probed or not. */
    static const char *const hooks[] = {"mmap",        "munmap",     "copy_process",
                                        "clear_state", "free_utask", "deny_signal"};

    if (!text_starts_with(name, "uprobe_"))
        return is_among(name, kernel_trap_entries) || is_our_program(name);
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (strstr(name, hooks[i]))
            return false;
    return true;
}
