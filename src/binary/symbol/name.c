#include "binary/symbol/name.h"

#include "base/cpu_limit.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* What glibc calls a function when it calls it itself. */
#define INTERNAL_PREFIX "__GI_"
#define MAX_BINDER_DIGITS 2
/* A real name takes microseconds. */
#define MAX_DEMANGLING_NS (20 * NS_PER_MS)

struct output {
    char text[NAME_MAX_BYTES + 1];
    size_t length;
    jmp_buf full;
};

bool name_is_mangled(const char *symbol)
{
    return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
}

/* The length without one clone suffix. Only known ones go, since Go's names have dots too. */
static size_t without_suffix(const char *name, size_t length)
{
    static const char *const suffixes[] = {
        ".cold",  ".localalias", ".cold.",     ".part.",   ".constprop.",
        ".isra.", ".llvm.",      ".lto_priv.", ".__uniq.", ".specialized.",
    };
    size_t stem = length;

    while (stem && isdigit((unsigned char)name[stem - 1]))
        stem--;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t size = strlen(suffixes[i]);
        bool numbered = suffixes[i][size - 1] == '.';

        if (numbered == (stem < length) && stem > size &&
            memcmp(name + stem - size, suffixes[i], size) == 0)
            return stem - size;
    }
    return length;
}

size_t name_stem_length(const char *symbol)
{
    size_t length = strnlen(symbol, NAME_MAX_BYTES + 1);
    const char *version = memchr(symbol, '@', length);

    if (version && version > symbol)
        length = version - symbol;
    for (size_t shorter; (shorter = without_suffix(symbol, length)) < length;)
        length = shorter;
    return length;
}

/* Back references let a short name expand exponentially, so the demangler is abandoned when the
 * output is full. Its callback form keeps its state on the stack. */
static void append(const char *text, size_t size, void *context)
{
    struct output *output = context;
    size_t room = NAME_MAX_BYTES - output->length;
    size_t taken = size < room ? size : room;

    memcpy(output->text + output->length, text, taken);
    output->length += taken;
    if (taken < size)
        longjmp(output->full, 1);
}

/* In a Rust v0 name, "FG" or "DG", a base-62 number and "_" declare that many lifetimes. libiberty
 * loops over them even where it prints nothing, so a large number would hang it. Spoiling the G
 * makes such a declaration invalid. The same letters in a crate's hash, which is not shown, lose
 * nothing by it. Returns whether any was spoiled. */
static bool spoil_large_binders(char *name)
{
    bool spoiled = false;

    for (char *mark = name; (mark = strchr(mark + 1, 'G'));) {
        size_t digits = 0;

        if (mark[-1] != 'F' && mark[-1] != 'D')
            continue;
        while (isalnum((unsigned char)mark[1 + digits]))
            digits++;
        if (digits > MAX_BINDER_DIGITS && mark[1 + digits] == '_') {
            *mark = 'H';
            spoiled = true;
        }
    }
    return spoiled;
}

static bool demangle_rust(const char *name, struct output *output)
{
    char copy[NAME_MAX_BYTES + 1];
    bool spoiled;

    memcpy(copy, name, strlen(name) + 1);
    spoiled = text_starts_with(copy, "_R") && spoil_large_binders(copy);
    if (!rust_demangle_callback(copy, 0, append, output))
        return false;
    /* An identifier that was spoiled would be shown wrong. */
    output->text[output->length] = '\0';
    return !spoiled || (!strstr(output->text, "FH") && !strstr(output->text, "DH"));
}

static void mark_as_cut(struct output *output)
{
    memset(output->text + NAME_MAX_BYTES - 3, '.', 3);
}

struct cpp_demangling {
    const char *name;
    struct output *output;
    bool is_done;
};

static void run_cpp_demangler(void *context)
{
    struct cpp_demangling *work = context;

    if (setjmp(work->output->full)) {
        mark_as_cut(work->output);
        work->is_done = true;
        return;
    }
    /* libiberty's own limit refuses names over 1 KB, which templates often reach. */
    work->is_done = cplus_demangle_v3_callback(
        work->name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append, work->output);
}

/* Before it prints a pack expansion or a pack's size, libiberty searches the operand for the pack.
 * That can take exponential time and prints nothing, so a full output does not end it. */
static bool demangle_cpp(const char *name, struct output *output)
{
    struct cpp_demangling work = {name, output, false};

    if (strstr(name, "Dp") || strstr(name, "sp") || strstr(name, "sZ"))
        return run_with_cpu_limit(run_cpp_demangler, &work, MAX_DEMANGLING_NS) && work.is_done;
    run_cpp_demangler(&work);
    return work.is_done;
}

static void demangle(const char *name, struct output *output)
{
    if (setjmp(output->full)) {
        mark_as_cut(output);
        return;
    }
    if (name_is_mangled(name) && strlen(name) <= NAME_MAX_BYTES) {
        /* Rust's older names are valid C++ ones too, so Rust has the first try. */
        if (demangle_rust(name, output))
            return;
        output->length = 0;
        if (demangle_cpp(name, output))
            return;
    }
    output->length = strnlen(name, NAME_MAX_BYTES);
    memcpy(output->text, name, output->length);
    if (name[output->length])
        mark_as_cut(output);
}

char *name_readable(const char *symbol)
{
    char name[NAME_MAX_BYTES + 2];
    struct output output;
    size_t length;

    if (text_starts_with(symbol, INTERNAL_PREFIX))
        symbol += strlen(INTERNAL_PREFIX);
    length = name_stem_length(symbol);
    memcpy(name, symbol, length);
    name[length] = '\0';

    output.length = 0;
    demangle(name, &output);
    output.text[output.length] = '\0';
    return text_copy(output.text);
}

/* Lower is better: not internal, not an outdated version, few leading underscores, short. */
static uint64_t rank(const char *name)
{
    size_t length = strnlen(name, NAME_MAX_BYTES), underscores = 0;
    const char *version = memchr(name, '@', length);
    bool outdated = version && version[1] != '@';

    while (underscores < length && name[underscores] == '_')
        underscores++;
    return (uint64_t)text_starts_with(name, INTERNAL_PREFIX) << 33 | (uint64_t)outdated << 32 |
           underscores << 16 | (version ? (size_t)(version - name) : length);
}

bool name_is_better(const char *name, const char *other)
{
    uint64_t ours = rank(name), theirs = rank(other);

    return ours != theirs ? ours < theirs : strncmp(name, other, NAME_MAX_BYTES) < 0;
}
