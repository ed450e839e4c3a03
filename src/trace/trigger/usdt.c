#include "trace/trigger/usdt.h"

#include "base/cursor.h"
#include "binary/arch/usdt_operand.h"
#include "binary/elf/symbols.h"
#include "trace/trigger/nearest_names.h"

#include <errno.h>
#include <gelf.h>
#include <stdlib.h>

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3
#define MAX_OPERAND_BYTES 512
/* Each costs a pass over the file's symbols. */
#define MAX_VARIABLES 64

struct usdt_note {
    uint64_t address;
    uint64_t semaphore; /* or 0 */
    const char *provider, *name, *arguments;
};

struct variable {
    const char *name;
    uint64_t address;
    bool is_ambiguous;
};

struct usdt_search {
    struct searched_files *files;
    struct searched_file *file;
    const struct trigger *trigger;
    struct table variables; /* their addresses in this file, or 0, by the hash of the name */
    size_t sites;
    struct nearest nearest;
    struct error *error;
};

typedef int note_visitor(struct usdt_search *search, const struct usdt_note *note);

static const char *take_text(struct cursor *cursor)
{
    const char *text = (const char *)cursor->at;

    cursor_skip(cursor, strnlen(text, cursor->end - cursor->at) + 1);
    return text;
}

/* A note has the address that .stapsdt.base had, which shows how far prelinking moved the file. */
static bool parse_note(struct cursor cursor, uint64_t base, struct usdt_note *note)
{
    note->address = cursor_fixed(&cursor, 8);

    uint64_t old_base = cursor_fixed(&cursor, 8), shift = base && old_base ? base - old_base : 0;

    note->address += shift;
    note->semaphore = cursor_fixed(&cursor, 8);
    note->semaphore += note->semaphore ? shift : 0;
    note->provider = take_text(&cursor);
    note->name = take_text(&cursor);
    note->arguments = take_text(&cursor);
    return !cursor.failed;
}

static int each_note(struct usdt_search *search, note_visitor *visit)
{
    Elf *elf = object_elf(search->file->object);
    Elf_Data *data = elf_getdata(section_named(elf, ".note.stapsdt"), NULL);
    GElf_Shdr base = {0};
    GElf_Nhdr header;
    size_t owner, body;
    int result = 0;

    gelf_getshdr(section_named(elf, ".stapsdt.base"), &base);
    for (size_t at = 0; !result && data && (at = gelf_getnote(data, at, &header, &owner, &body));) {
        const unsigned char *bytes = data->d_buf;
        struct cursor cursor = {bytes + body, bytes + body + header.n_descsz, false};
        struct usdt_note note;

        if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
            memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0 &&
            parse_note(cursor, base.sh_addr, &note))
            result = visit(search, &note);
    }
    elf_end(elf);
    return result;
}

static void match_variable(const struct elf_symbol *symbol, void *context)
{
    struct variable *variable = context;

    if (symbol->kind == SYMBOL_TLS || strcmp(symbol->name, variable->name) != 0)
        return;
    variable->is_ambiguous |= variable->address && variable->address != symbol->address;
    variable->address = symbol->address;
}

static uint64_t address_of_variable(struct usdt_search *search, const char *name)
{
    uint64_t key = hash_bytes(name, strlen(name), 0);
    const uint64_t *known = table_find(&search->variables, key);
    struct variable variable = {.name = name};

    if (known || search->variables.count == MAX_VARIABLES)
        return known ? *known : 0;
    symbols_each(search->file->object, SYMBOLS_BOTH, SYMBOL_ANY_DEFINED, match_variable, &variable);
    symbols_each(searched_file_debug(search->files, search->file), SYMBOLS_BOTH, SYMBOL_ANY_DEFINED,
                 match_variable, &variable);
    return *(uint64_t *)table_put(&search->variables, key) =
               variable.is_ambiguous ? 0 : variable.address;
}

static int read_operand(struct usdt_search *search, const struct usdt_note *note, unsigned index,
                        struct operand *operand)
{
    const char *at = note->arguments + strspn(note->arguments, " ");
    char text[MAX_OPERAND_BYTES] = "", *symbol;
    unsigned count = 0;

    for (; count < index && *at; count++) {
        at += usdt_operand_length(at);
        at += strspn(at, " ");
    }
    if (!*at)
        return trigger_refuse(search->trigger, search->error, -EINVAL,
                              "`readelf -n` shows a probe's arguments",
                              "the probe has %u argument%s", count, count == 1 ? "" : "s");
    if (usdt_operand_length(at) < sizeof(text))
        memcpy(text, at, usdt_operand_length(at));
    *operand = usdt_operand_parse(text, &symbol);

    uint64_t address = symbol ? address_of_variable(search, symbol) : 0;
    bool readable = operand->kind != OPERAND_UNKNOWN && (!symbol || address);

    if (symbol)
        operand->value = (int64_t)((uint64_t)operand->value + address - note->address);
    free(symbol);
    if (readable)
        return 0;
    return trigger_refuse(search->trigger, search->error, -ENOTSUP,
                          "match another argument, or none",
                          "arg%u cannot be read: one site has it as %.100s", index + 1, text);
}

/* The kernel adds to this word in the target's memory, so it must be one of its variables. */
static bool find_semaphore(const struct object *object, uint64_t address, uint64_t *offset)
{
    const Elf64_Phdr *segment = object_segment_at(object, address);

    if (!segment || !(segment->p_flags & PF_W) || object_segment_at(object, address + 1) != segment)
        return false;
    *offset = segment->p_offset + (address - segment->p_vaddr);
    return *offset % sizeof(uint16_t) == 0 && *offset < object_size(object) &&
           *offset <= UINT32_MAX;
}

static bool is_probe_site(struct code *code, uint64_t address, struct instruction *instruction)
{
    const struct decoded_function *around = code_function_at(code, address);

    if (around && around->sound && !instruction_list_find(&around->instructions, address))
        return false;
    return code_decode(code, address, instruction) && instruction->is_nop;
}

static int place_note(struct usdt_search *search, const struct usdt_note *note)
{
    const struct trigger *trigger = search->trigger;
    struct searched_file *file = search->file;
    struct instruction instruction;
    struct trigger_place *place;
    uint64_t semaphore = 0;
    int result = 0;

    /* The note of a function that the linker discarded stays behind. */
    if (strcmp(note->provider, trigger->provider) != 0 || strcmp(note->name, trigger->name) != 0 ||
        !object_has_code_at(file->object, note->address))
        return 0;
    if (++search->sites > MAX_TRIGGER_SITES)
        return trigger_refuse(trigger, search->error, -E2BIG, NULL, "the probe has too many sites");
    if (!searched_file_code(search->files, file) ||
        !is_probe_site(file->code, note->address, &instruction) ||
        (note->semaphore && !find_semaphore(file->object, note->semaphore, &semaphore)) ||
        !(place = searched_file_place(file, note->address)) ||
        (place->site.triggers && place->semaphore != semaphore))
        return trigger_refuse(trigger, search->error, -ENOEXEC, "name a function instead",
                              "the probe's note does not agree with the contents of %s",
                              object_shown_name(file->object));
    if (instruction.probing == PROBING_REFUSED)
        return trigger_refuse(trigger, search->error, -ENOTSUP, "name a function instead",
                              "it is a nop of %u bytes, on which a probe can kill the process",
                              instruction.size);
    place->semaphore = semaphore;
    place->site.triggers |= trigger_bit(search->files, trigger);
    place->site.flags |=
        SITE_USDT | (instruction.probing == PROBING_EMULATED ? 0 : SITE_SINGLE_STEPPED);
    for (unsigned i = 0; !result && i < MAX_OPERANDS; i++)
        if (trigger_arguments(trigger) >> i & 1)
            result = read_operand(search, note, i, &place->site.operands[i]);
    return result;
}

static int offer_note(struct usdt_search *search, const struct usdt_note *note)
{
    char *shown = text_format("usdt:%.200s:%.200s", note->provider, note->name);

    nearest_offer(&search->nearest, strchr(shown, ':') + 1, shown);
    free(shown);
    return 0;
}

static int refuse_unknown(struct usdt_search *search)
{
    const struct trigger *trigger = search->trigger;
    char *wanted = text_format("%s:%s", trigger->provider, trigger->name);

    search->nearest.wanted = wanted;
    array_each (file, &search->files->list)
        if (searched_file_is_eligible(search->file = file, trigger))
            each_note(search, offer_note);
    trigger_refuse(trigger, search->error, -ENOENT,
                   trigger->file ? "`readelf -n` lists a file's probes"
                                 : "`readelf -n` lists a file's probes; for a library that is "
                                   "loaded later, write LIBRARY:usdt:PROVIDER:NAME",
                   "%s has no such probe", trigger->file ? trigger->file : "the process");
    nearest_finish(&search->nearest, search->error);
    free(wanted);
    return -ENOENT;
}

int usdt_place(struct searched_files *files, const struct trigger *trigger, struct error *error)
{
    struct usdt_search search = {
        .files = files, .trigger = trigger, .variables = TABLE_OF(uint64_t), .error = error};
    int result = 0;

    array_each (file, &files->list) {
        if (result || !searched_file_is_eligible(file, trigger))
            continue;
        search.file = file;
        result = each_note(&search, place_note);
        table_free(&search.variables);
    }
    return !result && search.file && !search.sites ? refuse_unknown(&search) : result;
}
