#include "report/text/leak_check.h"
#include "analysis/leak_check/runtime_stacks.h"
#include "model/words.h"
#include "report/text/calls.h"

#define SHOWN_STACKS 10

/* Exact to the byte where it can be, since a limit is. */
static struct words words_amount(struct quantity amount)
{
    if (amount.samples)
        return words_quantity(amount, amount.actual);
    return words_of("%s in %s", words_count(amount.actual, "byte").text,
                    words_count(amount.blocks, "block").text);
}

/* Says why the blocks count, if they are a runtime's own. */
static void print_keeping(const struct catalog *catalog, const struct stack *stack)
{
    enum keeping keeping = runtime_keeping(catalog, stack);

    if (keeping == KEEPS_THREADS)
        fputs("; each is of a thread that was never joined or never ended", stderr);
    else if (keeping)
        fputs("; the runtime keeps these, and repeated calls have added up", stderr);
}

static void print_leaks(const struct leak_check *check, const struct catalog *catalog)
{
    size_t count = check->leaks.count;
    struct calls calls = {0};
    bool hidden = false;

    for (size_t i = 0; i < count && i < SHOWN_STACKS; i++) {
        const struct leak *leak = &check->leaks.items[i];
        const struct process_definition *process =
            catalog_process(catalog, leak->entry.stack->process);

        fprintf(stderr, "  %s %s %s (pid %d)", words_amount(leak->entry.amount).text,
                leak->at_exit ? "never freed by" : "old and still growing in", process->name,
                process->pid);
        if (leak->at_exit)
            print_keeping(catalog, leak->entry.stack);
        else
            fprintf(stderr, "; %s", evidence_terms[leak->entry.suspicion.evidence].meaning);
        fputc('\n', stderr);
        catalog_calls(catalog, leak->entry.stack, &calls);
        calls_print(stderr, palette_for(stderr), catalog, &calls, CALLS_FROM_OWN);
        calls_print_ending(stderr, leak->entry.stack);
        hidden |= leak->at_exit && runtime_hides(catalog, leak->entry.stack);
    }
    array_free(&calls.list);
    if (count > SHOWN_STACKS)
        fprintf(stderr, "  and %s\n",
                words_count((int64_t)(count - SHOWN_STACKS), "smaller stack").text);
    if (hidden)
        log_line("some of these may be libc's own: with its debug symbols (libc6-dbg) installed, "
                 "those are left out");
}

static void print_basis(const struct leak_check *check)
{
    if (check->judged)
        log_line(
            "only leak suspects count for a process that was not traced exactly from its start "
            "to its exit: a leak that is not steady can be missed");
    if (check->suppressed.blocks || check->suppressed.actual)
        log_line("not counted: %s that are suppressed", words_amount(check->suppressed).text);
    if (check->runtime.blocks)
        log_line("not counted: %s that the C and C++ runtimes keep for themselves",
                 words_amount(check->runtime).text);
    if (check->undecided.blocks)
        log_line("not counted: %s of threads that may have been joined",
                 words_amount(check->undecided).text);
}

enum leak_outcome report_leak_check(const struct aggregator *aggregator,
                                    const struct profile_request *request, uint64_t limit,
                                    const struct recording_facts *facts)
{
    static const char *const outcomes[] = {[LEAKS_PASSED] = "passed",
                                           [LEAKS_INCONCLUSIVE] = "inconclusive",
                                           [LEAKS_FAILED] = "failed"};
    struct leak_check check;

    leak_check_run(aggregator, request, limit, facts, &check);
    /* Scripts look for the words before each colon. */
    array_each (doubt, &check.doubts)
        log_line("leak check incomplete: %s", *doubt);
    log_line("leak check %s: %s %s; the limit is %s", outcomes[check.outcome],
             words_amount(check.leaked).text,
             check.outcome != LEAKS_FAILED && aggregator_is_incomplete(aggregator, METRIC_ALLOC)
                 ? "seen to leak, but " CALLS_UNSEEN
                 : "leaked",
             words_count(limit > INT64_MAX ? INT64_MAX : (int64_t)limit, "byte").text);
    if (check.outcome == LEAKS_FAILED)
        print_leaks(&check, aggregator->catalog);
    print_basis(&check);
    leak_check_free(&check);
    return check.outcome;
}
