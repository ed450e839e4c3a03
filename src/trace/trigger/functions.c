#include "trace/trigger/functions.h"

#include "binary/arch/calling_convention.h"
#include "binary/code/entry.h"
#include "binary/elf/symbols.h"
#include "trace/trigger/lookup.h"

#include <errno.h>
#include <string.h>

/* The suffix that Go gives its assembly functions, since it passes arguments in registers. */
#define GO_STACK_ABI ".abi0"
/* Of a constructor or destructor, with their cold parts and clones. */
#define MAX_VARIANTS 16

struct choice {
    struct searched_files *files;
    const struct trigger *trigger;
    struct function_copies copies;
    struct code *code;
    struct error *error;
};

static bool ends_at_return(const struct choice *choice)
{
    return trigger_ends_at_return(choice->files->search->triggers, choice->trigger);
}

static int check_go(const struct choice *choice, const struct function_copy *copy)
{
    const struct trigger *trigger = choice->trigger;

    if (ends_at_return(choice))
        return trigger_refuse(trigger, choice->error, -ENOTSUP,
                              trigger->spec.action == TRIGGER_SCOPE
                                  ? "use --start-on and --stop-on, or a scope on a C function"
                                  : "add --event-end SYM",
                              "that is a Go function, whose calls cannot be followed to their "
                              "return: a goroutine changes threads, and its stack moves");
    if (trigger->spec.match.type == PATH_STRING)
        return trigger_refuse(trigger, choice->error, -ENOTSUP, "match a number instead",
                              "a Go string has no terminator, so str() cannot read it");
    if (trigger_arguments(trigger) &&
        (go_argument_register(trigger->spec.match.argument) == NO_ARGUMENT ||
         strstr(copy->symbol, GO_STACK_ABI) || !symbols_mention(copy->file->object, GO_STACK_ABI)))
        return trigger_refuse(trigger, choice->error, -ENOTSUP, "leave the match out",
                              "this Go function does not get that argument in a register");
    return 0;
}

static bool leads_to(const struct choice *choice, const struct function_copy *from,
                     const struct function_copy *to)
{
    const struct decoded_function *function = code_function_at(choice->code, from->address);

    if (!function)
        return false;
    array_each (instruction, &function->instructions) {
        struct instruction jump = *instruction;

        if (jump.flow != FLOW_CALL && jump.flow != FLOW_JUMP)
            continue;
        jump.flow = FLOW_JUMP;

        const struct got_slot *slot = code_slot_of(choice->code, &jump);

        if ((slot ? slot->address : jump.target) == to->address)
            return true;
    }
    return false;
}

/* One variant of a C++ constructor or destructor may do its work by calling another, and the call
 * must count once. Of two that call each other, neither does that. */
static bool delegates(const struct choice *choice, const struct function_copy *copy)
{
    if (copy->kind != COPY_WHOLE || !strchr(copy->readable, '(') ||
        choice->copies.list.count > MAX_VARIANTS)
        return false;
    array_each (other, &choice->copies.list)
        if (other != copy && other->kind == COPY_WHOLE && leads_to(choice, copy, other) &&
            !leads_to(choice, other, copy))
            return true;
    return false;
}

static int want(const struct choice *choice, const struct function_copy *copy)
{
    const struct trigger *trigger = choice->trigger;
    uint32_t bit = trigger_bit(choice->files, trigger);
    /* Go writes no .eh_frame, so what has some is C. */
    bool is_go = !code_function_at(choice->code, copy->address) && object_is_go(copy->file->object);
    int result = is_go ? check_go(choice, copy) : 0;

    if (result)
        return result;
    if (!searched_file_may_start_function(copy->file, copy->address))
        return trigger_refuse(trigger, choice->error, -EINVAL, "name the function around it",
                              "its unwind data says that no function starts there");
    if (entry_is_loop_head(choice->code, copy->address))
        trigger_log(trigger, "a loop leads back to its first instruction, so each round will "
                             "count as a call");

    struct wanted_entry *entry = table_put(&copy->file->entries, copy->address);

    entry->triggers |= bit;
    entry->ending |= ends_at_return(choice) ? bit : 0;
    entry->arguments |= trigger_arguments(trigger);
    entry->is_go = is_go;
    return 0;
}

static const struct function_copy *copy_of_kind(const struct function_copies *copies,
                                                enum function_copy_kind kind)
{
    array_each (copy, &copies->list)
        if (copy->kind == kind)
            return copy;
    return NULL;
}

/* The user has named a clone by its own symbol, and so answers for its arguments. */
static bool is_named_clone(const struct choice *choice, const struct function_copy *copy)
{
    return (copy->kind == COPY_RESHAPED || copy->kind == COPY_PART) &&
           strcmp(copy->symbol, choice->trigger->name) == 0;
}

static bool takes_calls(const struct choice *choice, const struct function_copy *copy)
{
    return is_named_clone(choice, copy) || (copy->kind == COPY_WHOLE && !delegates(choice, copy)) ||
           (copy->kind == COPY_RESHAPED && !trigger_arguments(choice->trigger));
}

static int refuse_partial_copies(const struct choice *choice)
{
    const struct function_copy *reshaped = copy_of_kind(&choice->copies, COPY_RESHAPED);
    const struct function_copy *part = copy_of_kind(&choice->copies, COPY_PART);

    if (reshaped)
        return trigger_refuse(choice->trigger, choice->error, -ENOTSUP,
                              "leave the argument out, or name that symbol and count the arguments "
                              "that its code takes",
                              "the compiler changed its arguments, and left only %s",
                              reshaped->symbol);
    if (part)
        return trigger_refuse(choice->trigger, choice->error, -ENOENT,
                              "name that symbol to see the calls that get so far",
                              "its beginning was inlined everywhere, and only the rest is left, "
                              "as %s",
                              part->symbol);
    return trigger_refuse(choice->trigger, choice->error, -EINVAL, "name the function itself",
                          "that is a piece of a function, and is never called");
}

static void warn_of_missed_calls(const struct choice *choice)
{
    const struct function_copy *first = choice->copies.list.items;
    const struct function_copy *reshaped = copy_of_kind(&choice->copies, COPY_RESHAPED);
    const struct function_copy *part = copy_of_kind(&choice->copies, COPY_PART);

    if (is_named_clone(choice, first))
        return;
    if (reshaped && !takes_calls(choice, reshaped))
        trigger_log(choice->trigger,
                    "the compiler changed the arguments of its clone %s, whose calls will not "
                    "be seen",
                    reshaped->symbol);
    if (!lookup_warn_if_inlined(choice->files, choice->trigger, first) && part)
        trigger_log(choice->trigger,
                    "its beginning may be inlined in callers of %s, whose calls will not be seen",
                    part->symbol);
}

static int choose(struct choice *choice)
{
    struct searched_file *file = choice->copies.list.items->file;
    size_t taken = 0;

    if (copy_of_kind(&choice->copies, COPY_INDIRECT))
        return trigger_refuse(choice->trigger, choice->error, -ENOTSUP,
                              "name the variant that this CPU runs, or a function that calls it",
                              "that is an IFUNC of %s, whose code is chosen at run time",
                              object_shown_name(file->object));
    choice->code = searched_file_code(choice->files, file);
    if (!choice->code)
        return trigger_refuse(choice->trigger, choice->error, -ENOTSUP,
                              "install a Capstone that was built with them",
                              "the Capstone library cannot decode this CPU's instructions");
    array_each (copy, &choice->copies.list) {
        if (copy->kind == COPY_COLD)
            table_put(&file->parts, copy->address);
        if (!takes_calls(choice, copy))
            continue;
        int result = want(choice, copy);

        if (result)
            return result;
        taken++;
    }
    if (!taken)
        return refuse_partial_copies(choice);
    warn_of_missed_calls(choice);
    return 0;
}

int functions_want(struct searched_files *files, const struct trigger *trigger, struct error *error)
{
    struct choice choice = {.files = files, .trigger = trigger, .error = error};
    int result = lookup_function(files, trigger, &choice.copies, error);

    if (!result && choice.copies.list.count)
        result = choose(&choice);
    function_copies_free(&choice.copies);
    return result;
}
