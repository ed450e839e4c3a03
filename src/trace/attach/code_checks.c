#include "trace/attach/code_checks.h"

#include "binary/arch/decoder.h"
#include "process/memory.h"
#include "process/proc.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct code_page {
    enum page_state state;
    code_unit code[MIN_PAGE_SIZE / sizeof(code_unit)]; /* if it is private */
};

struct code_reader {
    pid_t thread;
    struct memory_reader memory;
    struct table pages; /* struct code_page * by address */
};

static struct code_reader reader_open(const struct traced_process *process)
{
    pid_t thread = process->target.thread;

    return (struct code_reader){thread, memory_reader_open(thread), TABLE_OF(struct code_page *)};
}

static void reader_close(struct code_reader *reader)
{
    table_each (slot, &reader->pages)
        free(*(struct code_page **)table_value(&reader->pages, slot));
    table_free(&reader->pages);
    memory_reader_close(&reader->memory);
}

/* A page that is absent or the file's own has the file's bytes, and is not read. One that is
 * swapped out has to be, as the kernel must bring it in for a breakpoint too. */
static const struct code_page *page_at(struct code_reader *reader, uint64_t address)
{
    uint64_t start = address / MIN_PAGE_SIZE * MIN_PAGE_SIZE;
    struct code_page **known = table_put(&reader->pages, start);

    if (*known)
        return *known;

    struct code_page *page = *known = memory_new(1, sizeof(*page));
    page->state = memory_reader_page(&reader->memory, start);
    /* Without the right to /proc/PID/mem. Breakpoints unshare these pages anyway. */
    if (reader->memory.pagemap < 0 &&
        !memory_read_unsharing(reader->thread, start, page->code, MIN_PAGE_SIZE))
        page->state = MEMORY_PRIVATE;
    else if (page->state == MEMORY_PRIVATE || page->state == MEMORY_SWAPPED)
        page->state = memory_reader_read(&reader->memory, start, page->code, MIN_PAGE_SIZE)
                          ? MEMORY_PRIVATE
                          : MEMORY_UNKNOWN;
    return page;
}

static code_unit code_at(const struct code_page *page, uint64_t address)
{
    return page->code[address % MIN_PAGE_SIZE / sizeof(code_unit)];
}

/* Breakpoints are no patch: they are ours or another tracer's, since no debugger is attached. */
static bool is_patched(struct code_reader *reader, const struct exec_mapping *mapping,
                       uint64_t address, const struct link_site *site)
{
    uint64_t end = MIN(address + SITE_BYTES_FROM, mapping->end);

    for (uint64_t at = MAX(address - SITE_BYTES_BEFORE, mapping->start); at < end;
         at += sizeof(code_unit)) {
        const struct code_page *page = page_at(reader, at);
        code_unit found = code_at(page, at);

        if (page->state == MEMORY_PRIVATE && found != BREAKPOINT &&
            memcmp(&found, site->code.bytes + (at + SITE_BYTES_BEFORE - address), sizeof(found)) !=
                0)
            return true;
    }
    return false;
}

static bool has_breakpoint(struct code_reader *reader, uint64_t address)
{
    const struct code_page *page = page_at(reader, address);

    return page->state == MEMORY_PRIVATE && code_at(page, address) == BREAKPOINT;
}

static bool is_writable(const struct process_code *target, uint64_t address)
{
    array_each (range, &target->writable_code) {
        if (address >= range->start && address < range->end)
            return true;
    }
    return false;
}

static bool is_writable_in_file(const struct object *object, uint64_t offset)
{
    uint64_t address;
    const Elf64_Phdr *segment =
        object_address_of(object, offset, &address) ? object_segment_at(object, address) : NULL;

    return segment && segment->p_flags & PF_W;
}

struct mapping_list {
    ARRAY(const struct exec_mapping *) list;
};

static struct mapping_list mappings_of(const struct traced_process *process,
                                       const struct object *object)
{
    struct mapping_list mappings = {0};

    array_each (mapping, &process->target.layout.current) {
        if (mapping->module && mapping->module->object == object)
            *array_add(&mappings.list) = mapping;
    }
    return mappings;
}

static bool address_in(const struct exec_mapping *mapping, uint64_t offset, uint64_t *address)
{
    *address = mapping->start + offset - mapping->offset;
    return offset - mapping->offset < mapping->end - mapping->start;
}

/* A file that is not mapped at all may yet be. A copy for huge pages leaves its ends mapped. */
static enum obstacle check_site(struct code_reader *reader, const struct traced_process *process,
                                const struct mapping_list *mappings, const struct link_site *site,
                                bool is_probed, bool has_copied_code)
{
    bool is_mapped = false;

    array_each (mapping, &mappings->list) {
        uint64_t address;

        if (!address_in(*mapping, site->offset, &address))
            continue;
        is_mapped = true;
        if (is_patched(reader, *mapping, address, site))
            return OBSTACLE_PATCHED;
        if (is_probed &&
            (has_breakpoint(reader, address) || page_at(reader, address)->state == MEMORY_UNKNOWN))
            continue;
        if (is_writable(&process->target, address))
            return OBSTACLE_WRITABLE;
        if (is_probed)
            return OBSTACLE_MISSING;
    }
    return !is_mapped && (mappings->list.count || has_copied_code) ? OBSTACLE_COPIED
                                                                   : OBSTACLE_NONE;
}

/* glibc switches it on as a program starts, if this variable says so. */
static bool may_have_shadow_stack(const struct traced_process *process)
{
    const char *tunables = process->program ? NULL : getenv("GLIBC_TUNABLES");
    struct process_status status;

    return (tunables && strstr(tunables, "SHSTK")) ||
           (!proc_status(process->target.thread, &status) && status.has_shadow_stack);
}

/* These read a program's code and run a translation of it, breakpoints included. */
bool code_is_translated(const struct traced_process *process)
{
    static const char *const translators[] = {"*/valgrind/*64-linux", "*/libdynamorio.so*",
                                              "*/pinbin", "*/qemu-x86_64*", "*/qemu-aarch64*"};

    array_each (mapping, &process->target.layout.current) {
        for (size_t i = 0; mapping->module && i < COUNT_OF(translators); i++)
            if (!fnmatch(translators[i], mapping->module->path, 0))
                return true;
    }
    return false;
}

/* A probe on a call can kill a process that has a shadow stack, so a site is on one only where a
 * function starts with it. */
static bool has_site_on_call(const struct site_list *sites)
{
    array_each (site, &sites->list) {
        if (instruction_is_call(site->code.bytes + SITE_BYTES_BEFORE, SITE_BYTES_FROM))
            return true;
    }
    return false;
}

enum obstacle code_find_obstacle(const struct traced_process *process,
                                 const struct site_list *sites, bool is_probed,
                                 bool has_copied_code)
{
    struct mapping_list mappings = mappings_of(process, sites->object);
    struct code_reader reader = reader_open(process);
    enum obstacle obstacle = code_is_translated(process) ? OBSTACLE_TRANSLATED : OBSTACLE_NONE;

    array_each (site, &sites->list) {
        if (!obstacle)
            obstacle =
                is_writable_in_file(sites->object, site->offset)
                    ? OBSTACLE_WRITABLE
                    : check_site(&reader, process, &mappings, site, is_probed, has_copied_code);
    }
    reader_close(&reader);
    array_free(&mappings.list);
    return !obstacle && has_site_on_call(sites) && may_have_shadow_stack(process)
               ? OBSTACLE_SHADOW_STACK
               : obstacle;
}

struct placed_site {
    uint64_t address;
    bool is_hot;
};

struct placed_sites {
    ARRAY(struct placed_site) list;
};

static struct placed_sites heap_sites_of(const struct traced_process *process)
{
    struct placed_sites sites = {0};

    array_each (plan, &process->plans.heap.list) {
        struct mapping_list mappings = mappings_of(process, plan->object);

        array_each (mapping, &mappings.list) {
            array_each (site, &plan->sites) {
                uint64_t address;

                if (address_in(*mapping, site->offset, &address))
                    *array_add(&sites.list) = (struct placed_site){address, site->hot};
            }
        }
        array_free(&mappings.list);
    }
    return sites;
}

bool code_has_hot_breakpoint(const struct traced_process *process)
{
    struct code_reader reader = reader_open(process);
    struct placed_sites sites = heap_sites_of(process);
    const __u64 *site_hits = process->context->kernel.control->site_hits;
    uint64_t hits = 0;
    bool found = false;

    array_each (site, &sites.list)
        hits += site_hits[site->address % MIN_PAGE_SIZE];
    array_each (site, &sites.list) {
        bool is_hot = site_is_hot(site_hits[site->address % MIN_PAGE_SIZE], hits, site->is_hot);

        found = found || (is_hot && has_breakpoint(&reader, site->address));
    }
    array_free(&sites.list);
    reader_close(&reader);
    return found;
}

/* A checked site can be that of a probe that we have taken out ourselves, after an exec. */
bool code_has_lost_checked_site(const struct traced_process *process)
{
    const struct process_state *state = process->state;
    struct placed_sites sites =
        state->lost_sites ? heap_sites_of(process) : (struct placed_sites){0};
    bool found = false;

    array_each (site, &sites.list) {
        for (size_t i = 0; i < CHECKED_SITES; i++)
            found |= state->lost_sites >> i & 1 && state->checked_sites[i] == site->address;
    }
    array_free(&sites.list);
    return found;
}

/* BPF adds the sites that are hit, but an idle process can lose its breakpoints before any is. */
void code_choose_checked_sites(const struct traced_process *process)
{
    struct placed_sites sites = heap_sites_of(process);

    array_each (site, &sites.list) {
        if (site->is_hot)
            process->state->checked_sites[site->address / MIN_PAGE_SIZE % CHECKED_SITES] =
                site->address;
    }
    array_free(&sites.list);
}
