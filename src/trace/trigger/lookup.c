#include "trace/trigger/lookup.h"

#include "binary/elf/symbols.h"
#include "binary/symbol/inlined.h"
#include "binary/symbol/name.h"
#include "trace/trigger/name_pattern.h"
#include "trace/trigger/nearest_names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_COPIES 1024
#define MAX_LISTED 20
/* How much DWARF is read to explain an error, and how much only to give a warning. */
#define MAX_EXPLAINING_BYTES (256ULL << 20)
#define MAX_WARNING_BYTES (32ULL << 20)

struct lookup {
    struct searched_files *files;
    const struct trigger *trigger;
    struct name_pattern pattern;
    struct searched_file *file; /* the one that is being read */
    struct function_copies *copies;
    unsigned rank; /* of all the copies */
    bool overflowed;
    bool is_private; /* only the debug file of a library has the name */
    struct nearest nearest;
};

void function_copies_free(struct function_copies *copies)
{
    array_each (copy, &copies->list) {
        free(copy->symbol);
        free(copy->readable);
    }
    array_free(&copies->list);
}

static enum function_copy_kind kind_of(const struct searched_file *file,
                                       const struct elf_symbol *symbol)
{
    const char *suffix = symbol->name + name_stem_length(symbol->name);

    if (symbol->kind == SYMBOL_RESOLVER)
        return COPY_INDIRECT;
    /* A symbol without a type can be a label, or a table among the code. */
    if (symbol->kind != SYMBOL_FUNCTION || !object_has_code_at(file->object, symbol->address))
        return COPY_DATA;
    if (strstr(suffix, ".cold"))
        return COPY_COLD;
    if (strstr(suffix, ".part."))
        return COPY_PART;
    if (strstr(suffix, ".isra.") || strstr(suffix, ".constprop.") ||
        strstr(suffix, ".specialized."))
        return COPY_RESHAPED;
    return COPY_WHOLE;
}

/* A function beats a variable, and a current version beats one that is kept for old programs. */
static unsigned rank_of(enum fit fit, enum function_copy_kind kind, bool outdated)
{
    if (kind == COPY_DATA)
        return fit == FIT_EXACT;
    return outdated ? 2 : 2 + fit;
}

static void consider(const struct elf_symbol *symbol, void *context)
{
    struct lookup *lookup = context;
    enum fit fit = name_pattern_fit(&lookup->pattern, symbol->name);
    if (fit == FIT_NONE)
        return;

    enum function_copy_kind kind = kind_of(lookup->file, symbol);
    unsigned rank = rank_of(fit, kind, symbol->is_outdated);

    if (!rank || rank < lookup->rank)
        return;
    if (rank > lookup->rank) {
        function_copies_free(lookup->copies);
        lookup->overflowed = false;
    }
    lookup->rank = rank;
    array_each (copy, &lookup->copies->list)
        if (copy->file == lookup->file && copy->address == symbol->address)
            return;
    if (lookup->copies->list.count == MAX_COPIES)
        lookup->overflowed = true;
    else
        *array_add(&lookup->copies->list) = (struct function_copy){
            lookup->file, symbol->address, text_format("%.*s", NAME_MAX_BYTES, symbol->name),
            name_readable(symbol->name), kind};
}

static bool has_copy_in(const struct function_copies *copies, const struct searched_file *file)
{
    array_each (copy, &copies->list)
        if (copy->file == file)
            return true;
    return false;
}

/* The debug files of libraries come last, or the private functions of the C library would make the
 * program's own ambiguous. They also name the clones of an exported function. */
static void collect(struct lookup *lookup)
{
    struct searched_files *files = lookup->files;

    array_each (file, &files->list) {
        if (!searched_file_is_eligible(lookup->file = file, lookup->trigger))
            continue;
        symbols_each(file->object, SYMBOLS_BOTH, SYMBOL_ANY_DEFINED, consider, lookup);
        if (file == files->list.items)
            symbols_each(searched_file_debug(files, file), SYMBOLS_BOTH, SYMBOL_ANY_DEFINED,
                         consider, lookup);
    }

    bool found = lookup->rank > rank_of(FIT_EXACT, COPY_DATA, false);

    lookup->is_private = !found && !lookup->trigger->file;
    array_each (file, &files->list)
        if (file != files->list.items &&
            searched_file_is_eligible(lookup->file = file, lookup->trigger) &&
            (!found || has_copy_in(lookup->copies, file)))
            symbols_each(searched_file_debug(files, file), SYMBOLS_BOTH, SYMBOL_ANY_DEFINED,
                         consider, lookup);
}

static bool is_inlined_function(const char *name, const char *symbol, const void *context)
{
    const struct name_pattern *pattern = context;
    size_t length = strlen(pattern->word);

    if (symbol)
        return name_pattern_fit(pattern, symbol) != FIT_NONE;
    return strncmp(name, pattern->word, length) == 0 && (!name[length] || name[length] == '<');
}

static char *inlining_caller(struct searched_files *files, struct searched_file *file,
                             const struct inlined_search *search)
{
    struct object *debug = searched_file_debug(files, file);

    return *search->word ? inlined_find_caller(debug ? debug : file->object, files->store, search)
                         : NULL;
}

static bool is_this_copy(const char *name, const char *symbol, const void *context)
{
    const struct function_copy *copy = context;
    char *readable = name_readable(symbol ? symbol : name);
    size_t length = strlen(readable);
    /* GCC gives a static C++ function no symbol in DWARF. */
    bool same = text_starts_with(copy->readable, readable) &&
                (!copy->readable[length] || (!symbol && copy->readable[length] == '(' &&
                                             text_starts_with(copy->symbol, "_ZL")));

    free(readable);
    return same;
}

bool lookup_warn_if_inlined(struct searched_files *files, const struct trigger *trigger,
                            const struct function_copy *copy)
{
    if (files->search->is_running)
        return false;

    struct name_pattern pattern = name_pattern_of(copy->readable);
    struct inlined_search search = {pattern.word, is_this_copy, copy, false, MAX_WARNING_BYTES};
    char *caller = inlining_caller(files, copy->file, &search);
    bool found = caller != NULL;

    if (found)
        trigger_log(trigger, "some calls were inlined%s%.200s, and will not be seen",
                    *caller ? ", as in " : "", caller);
    free(caller);
    name_pattern_free(&pattern);
    return found;
}

/* Looks in the first `count` files. */
static int refuse_if_inlined(struct lookup *lookup, size_t count, struct error *error)
{
    bool is_mangled = name_is_mangled(lookup->pattern.text);
    char *readable = name_readable(lookup->pattern.text);
    struct name_pattern pattern = name_pattern_of(is_mangled ? readable : lookup->pattern.text);
    struct inlined_search search = {pattern.word, is_inlined_function, &pattern, true,
                                    MAX_EXPLAINING_BYTES};
    int result = 0;

    for (size_t i = 0; !result && i < count; i++) {
        struct searched_file *file = &lookup->files->list.items[i];
        char *caller = searched_file_is_eligible(file, lookup->trigger)
                           ? inlining_caller(lookup->files, file, &search)
                           : NULL;

        if (caller)
            result = trigger_refuse(
                lookup->trigger, error, -ENOENT,
                "name a function that calls it, or build it with __attribute__((noinline))",
                "it was inlined everywhere in %s%s%.200s, so there is no call to see",
                object_shown_name(file->object), *caller ? ", as into " : "", caller);
        free(caller);
    }
    name_pattern_free(&pattern);
    free(readable);
    return result;
}

static void offer(const struct elf_symbol *symbol, void *context)
{
    struct lookup *lookup = context;

    if (text_starts_with(symbol->name, "_ZT"))
        return;
    if (name_is_mangled(lookup->pattern.text)) {
        if (strnlen(symbol->name, NAME_MAX_BYTES) < NAME_MAX_BYTES)
            nearest_offer(&lookup->nearest, symbol->name, symbol->name);
        return;
    }

    char *readable = name_readable(symbol->name);

    if (name_is_mangled(symbol->name)) {
        struct spelling spelling = spelling_of(readable);

        nearest_offer(&lookup->nearest, spelling.bare, readable);
        spelling_free(&spelling);
    } else {
        nearest_offer(&lookup->nearest, readable, readable);
    }
    free(readable);
}

static int refuse_unknown(struct lookup *lookup, struct error *error)
{
    const struct trigger *trigger = lookup->trigger;
    const struct searched_file *first = NULL;
    int result = refuse_if_inlined(lookup, lookup->files->list.count, error);

    if (result)
        return result;
    lookup->nearest.wanted = lookup->pattern.spelling.bare;
    array_each (file, &lookup->files->list) {
        if (!searched_file_is_eligible(file, trigger))
            continue;
        first = first ? first : file;
        symbols_each(file->object, SYMBOLS_BOTH, SYMBOL_FUNCTION, offer, lookup);
        symbols_each(searched_file_debug(lookup->files, file), SYMBOLS_BOTH, SYMBOL_FUNCTION, offer,
                     lookup);
    }
    if (!first)
        return 0;

    bool stripped = !first->debug && symbol_detail_in(first->object) == DETAIL_EXPORTS;

    trigger_refuse(trigger, error, -ENOENT, NULL, "%s has no such function",
                   trigger->file ? object_shown_name(first->object) : "the process");
    nearest_finish(&lookup->nearest, error);
    return error_remedy(error, -ENOENT, "%s%s%s",
                        trigger->file
                            ? "`nm -C` lists a file's functions"
                            : "for a library or program that comes later, write LIBRARY:SYM",
                        stripped ? "; a debug file would name the private functions of " : "",
                        stripped ? object_shown_name(first->object) : "");
}

/* The variants of a constructor, and the instances of a generic Rust function, have one name and
 * several symbols. One symbol at two addresses is a static function in each of two sources. */
static bool share_symbol(const struct function_copy *a, const struct function_copy *b)
{
    if (a == b || a->file != b->file || a->kind != COPY_WHOLE || b->kind != COPY_WHOLE)
        return false;

    size_t length = name_stem_length(a->symbol);
    return length == name_stem_length(b->symbol) && memcmp(a->symbol, b->symbol, length) == 0;
}

static bool differ(const struct function_copy *a, const struct function_copy *b)
{
    return a->file != b->file || strcmp(a->readable, b->readable) != 0 || share_symbol(a, b);
}

static bool is_ambiguous(const struct function_copies *copies)
{
    array_each (copy, &copies->list)
        array_each (other, &copies->list)
            if (differ(copy, other))
                return true;
    return false;
}

/* Whether the whole name of `copy` also fits `other`, as a C function's fits its overload. */
static bool also_names(const struct function_copy *copy, const struct function_copy *other)
{
    size_t length = strlen(copy->readable);

    return share_symbol(copy, other) ||
           (copy->file == other->file && strncmp(copy->readable, other->readable, length) == 0 &&
            other->readable[length] == '(');
}

static void list_candidate(const struct function_copies *copies, const struct function_copy *copy)
{
    const char *file = object_shown_name(copy->file->object);
    uint64_t offset;

    array_each (other, &copies->list) {
        if (also_names(copy, other) &&
            object_offset_of(copy->file->object, copy->address, &offset)) {
            log_line("  %s:0x%llx, which is a %s", file, (unsigned long long)offset,
                     copy->readable);
            return;
        }
    }
    log_line("  %s:%s", file, copy->readable);
}

static int refuse_ambiguous(const struct lookup *lookup, struct error *error)
{
    const struct function_copies *copies = lookup->copies;
    size_t count = 0;

    trigger_log(lookup->trigger, "the candidates are");
    array_each (copy, &copies->list) {
        bool is_new = true;

        array_each (other, &copies->list)
            if (!differ(copy, other) &&
                (other->kind < copy->kind || (other->kind == copy->kind && other < copy)))
                is_new = false;
        if (is_new && ++count <= MAX_LISTED)
            list_candidate(copies, copy);
    }
    if (count > MAX_LISTED)
        log_line("  and %zu more", count - MAX_LISTED);
    return trigger_refuse(
        lookup->trigger, error, -EINVAL, "write one of them as it is listed above",
        "that is ambiguous: it fits %s%zu functions", lookup->overflowed ? "at least " : "", count);
}

/* Only unwind data can vouch for an offset. */
static int lookup_offset(struct lookup *lookup, uint64_t offset, struct error *error)
{
    array_each (file, &lookup->files->list) {
        if (!searched_file_is_eligible(file, lookup->trigger))
            continue;
        uint64_t address = 0, back = 0;

        if (!searched_file_code(lookup->files, file) ||
            !object_address_of(file->object, offset, &address) ||
            !object_offset_of(file->object, address, &back) || back != offset ||
            !searched_file_starts_function(file, address))
            return trigger_refuse(
                lookup->trigger, error, -EINVAL,
                "give an offset in the file, not an address: `objdump -dF` shows both",
                "no unwind data proves that a function of %s starts there",
                object_shown_name(file->object));
        *array_add(&lookup->copies->list) =
            (struct function_copy){file, address, text_copy(""), text_copy(""), COPY_WHOLE};
        break;
    }
    return 0;
}

static int lookup_name(struct lookup *lookup, struct error *error)
{
    collect(lookup);
    if (!lookup->copies->list.count)
        return refuse_unknown(lookup, error);

    const struct function_copy *first = lookup->copies->list.items;
    bool is_guess = lookup->is_private || lookup->rank < rank_of(FIT_EXACT, COPY_WHOLE, false);
    /* The program's own function is meant, sooner than something like it in a library. */
    int result = is_guess && !has_copy_in(lookup->copies, lookup->files->list.items)
                     ? refuse_if_inlined(lookup, 1, error)
                     : 0;

    if (result)
        return result;
    if (first->kind == COPY_DATA)
        return trigger_refuse(lookup->trigger, error, -EINVAL, "name a function",
                              "in %s, that is a variable or a label, not a function",
                              object_shown_name(first->file->object));
    if (lookup->overflowed || is_ambiguous(lookup->copies))
        return refuse_ambiguous(lookup, error);
    if (is_guess)
        trigger_log(lookup->trigger, "taken to mean %s:%s", object_shown_name(first->file->object),
                    first->readable);
    return 0;
}

int lookup_function(struct searched_files *files, const struct trigger *trigger,
                    struct function_copies *out, struct error *error)
{
    struct lookup lookup = {files, trigger, name_pattern_of(trigger->name), .copies = out};
    char *end;
    uint64_t offset = strtoull(trigger->name, &end, 16);
    int result = text_starts_with(trigger->name, "0x") && !*end
                     ? lookup_offset(&lookup, offset, error)
                     : lookup_name(&lookup, error);

    name_pattern_free(&lookup.pattern);
    return result;
}
