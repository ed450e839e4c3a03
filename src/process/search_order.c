/* Which definition of malloc wins depends on the order of the dynamic loader's list, which the
 * addresses do not give. The list is in the process's memory, so every step is bounded. */
#include "process/search_order.h"

#include "process/memory.h"
#include "process/proc.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#define MAX_HEADERS 64
#define MAX_DYNAMIC_ENTRIES 4096
#define MAX_LIBRARIES 8192

static uint64_t auxiliary_value(pid_t pid, uint64_t type)
{
    Elf64_auxv_t entries[64] = {0};
    int fd = proc_open(pid, "auxv", O_RDONLY);

    if (fd < 0)
        return 0;

    ssize_t size = read(fd, entries, sizeof(entries));
    close(fd);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof(entries[0]); i++) {
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    }
    return 0;
}

static uint64_t first_link(pid_t pid, const struct memory_reader *reader,
                           const struct exec_mapping *program)
{
    Elf64_Phdr headers[MAX_HEADERS];
    uint64_t count = auxiliary_value(pid, AT_PHNUM), dynamic = 0;
    struct r_debug debug;
    Elf64_Dyn entry;

    if (count > MAX_HEADERS || !memory_reader_read(reader, auxiliary_value(pid, AT_PHDR), headers,
                                                   count * sizeof(headers[0])))
        return 0;
    for (size_t i = 0; i < count; i++) {
        if (headers[i].p_type == PT_DYNAMIC)
            dynamic = program->bias + headers[i].p_vaddr;
    }
    for (size_t i = 0; dynamic && i < MAX_DYNAMIC_ENTRIES; i++) {
        if (!memory_reader_read(reader, dynamic + i * sizeof(entry), &entry, sizeof(entry)) ||
            entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_DEBUG &&
            memory_reader_read(reader, entry.d_un.d_ptr, &debug, sizeof(debug)))
            return (uintptr_t)debug.r_map;
    }
    return 0;
}

static void add_once(struct module_list *out, struct loaded_module *module)
{
    if (!module || !module->object)
        return;
    array_each (listed, &out->list) {
        if (*listed == module)
            return;
    }
    *array_add(&out->list) = module;
}

void process_code_search_order(const struct process_code *code, struct module_list *out)
{
    const struct layout *layout = &code->layout;
    const struct exec_mapping *program =
        layout_find(layout, auxiliary_value(code->thread, AT_ENTRY), UINT64_MAX);
    struct memory_reader reader = memory_reader_open(code->thread);
    uint64_t next = program ? first_link(code->thread, &reader, program) : 0;
    struct link_map link;

    if (program)
        add_once(out, program->module);
    for (size_t i = 0; next && i < MAX_LIBRARIES; i++) {
        if (!memory_reader_read(&reader, next, &link, sizeof(link)))
            break;
        array_each (mapping, &layout->current) {
            if (mapping->bias == link.l_addr)
                add_once(out, mapping->module);
        }
        next = (uintptr_t)link.l_next;
    }
    memory_reader_close(&reader);

    /* The rest are guessed: libraries are mapped downwards, and the C library comes last. */
    for (int c_library = 0; c_library < 2; c_library++) {
        for (size_t i = layout->current.count; i--;) {
            if (module_is_c_library(layout->current.items[i].module) == c_library)
                add_once(out, layout->current.items[i].module);
        }
    }
}
