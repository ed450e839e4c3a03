#include "app/commands/report.h"

#include "analysis/replay.h"
#include "base/output.h"
#include "report/json/json.h"
#include "report/text/leak_check.h"
#include "report/text/report.h"

#include <errno.h>

int leak_exit_status(const struct arguments *arguments, enum leak_outcome outcome)
{
    if (outcome == LEAKS_INCONCLUSIVE && arguments->fail_on_doubt)
        return EXIT_DOUBTED;
    return outcome == LEAKS_FAILED ? EXIT_LEAKED : 0;
}

int report_print(const struct arguments *arguments, struct report_input input, FILE *out,
                 struct error *error)
{
    input.top = (unsigned)arguments->top;
    if (arguments->json)
        json_write_report(out, &input);
    else
        report_selection(out, &input);
    return stream_flush(out, "the report", error);
}

static enum leak_outcome check_leaks(const struct arguments *arguments, const struct replay *replay)
{
    struct profile_request request = replay_request(replay);

    return report_leak_check(&replay->aggregator, &request, arguments->leak_limit, &replay->facts);
}

/* Gives the exit status of the leak check, or a negative errno. */
static int print_and_check(const struct arguments *arguments, const struct replay *replay,
                           FILE *out, struct error *error)
{
    struct profile profile;
    struct report_input input = replay_input(replay, &profile);
    int result = report_print(arguments, input, out, error);
    bool checks = arguments->leak_limit != NO_SIZE && (!result || result == -EPIPE);
    enum leak_outcome outcome = checks ? check_leaks(arguments, replay) : LEAKS_PASSED;

    if (!result && !arguments->json) {
        report_end_selection(out, &input, outcome == LEAKS_FAILED);
        result = stream_flush(out, "the report", error);
    }
    profile_free(&profile);
    /* A reader such as `head` that has had enough does not change the verdict. */
    return checks && (!result || result == -EPIPE) ? leak_exit_status(arguments, outcome) : result;
}

int report_run(const struct arguments *arguments, FILE *out, struct error *error)
{
    struct replay replay;
    int result = replay_open(&replay, arguments->recording, &arguments->selection, error);

    replay.shows_progress = true;
    if (!arguments->json && replay.selection.view != VIEW_TEMPORARY)
        replay.metrics &= ~(1U << METRIC_TEMPORARY);
    replay.aggregator.keeps_intervals = false;
    replay_keep_diagnosis(&replay);
    if (!result)
        result = replay_run(&replay, NULL, NULL, error);
    if (!result)
        result = print_and_check(arguments, &replay, out, error);
    replay_close(&replay);
    return result;
}
