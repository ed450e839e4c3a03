#include "tests/support/verdicts.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* With NULL, whether it has any call, rather than only labels. */
static bool stack_has_call(const json_t *stack, const char *function)
{
    const json_t *frames = json_object_get(stack, "frames");

    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *frame = json_array_get(frames, i);
        const char *name = json_string_value(json_object_get(frame, "function"));

        if (json_is_true(json_object_get(frame, "label")))
            continue;
        /* The name of a C++ function goes on with its parameters. */
        if (!function || (name && strcspn(name, "(") == strlen(function) &&
                          !strncmp(name, function, strlen(function))))
            return true;
    }
    return false;
}

const char *diagnosis_text(const json_t *document, const char *field)
{
    const char *text =
        json_string_value(json_object_get(json_object_get(document, "diagnosis"), field));

    return text ? text : "";
}

static bool is_innocent(const struct verdict *verdict, const json_t *suspect)
{
    for (const char *const *culprit = verdict->culprits; culprit && *culprit; culprit++)
        if (stack_has_call(suspect, *culprit))
            return false;
    return stack_has_call(suspect, NULL) || !strcmp(verdict->cause, "none");
}

static bool has_suspect(const json_t *suspects, const char *function)
{
    for (size_t i = 0; i < json_array_size(suspects); i++)
        if (stack_has_call(json_array_get(suspects, i), function))
            return true;
    return false;
}

static bool is_firm(const json_t *finding)
{
    const char *confidence = json_string_value(json_object_get(finding, "confidence"));

    return confidence && strcmp(confidence, "possible") != 0;
}

/* Fails if the document is sure of something false. While scans are few, it may have to guess. */
static bool is_right(const struct verdict *verdict, const json_t *document, const char *field)
{
    const json_t *suspects = json_object_get(document, field);
    const char *cause = diagnosis_text(document, "cause");
    const char *summary = diagnosis_text(document, "summary");
    bool right = *cause && strstr(verdict->cause, cause);

    if (!right && *cause && is_firm(json_object_get(document, "diagnosis")))
        test_fail("%s: the cause is %s, not %s. %s", verdict->name, cause, verdict->cause, summary);
    for (size_t i = 0; i < json_array_size(suspects); i++) {
        const json_t *suspect = json_array_get(suspects, i);

        if (is_innocent(verdict, suspect) && is_firm(suspect))
            test_fail("%s: %s is a suspect. %s", verdict->name, stack_site(suspect), summary);
        right = right && !is_innocent(verdict, suspect) &&
                (!verdict->needs_stacks || stack_has_call(suspect, NULL));
    }
    for (const char *const *culprit = verdict->culprits; culprit && *culprit; culprit++)
        right = right && has_suspect(suspects, *culprit);
    return right;
}

static void judge_new_intervals(struct verdict *verdict)
{
    struct trace *trace = verdict->trace;
    char *text = file_read_if_any(trace->json_path), *end;
    size_t number = 0;

    for (char *line = text; line && (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (number++ < verdict->intervals)
            continue;
        verdict->intervals++;
        if (is_right(verdict, document_parse(trace->test, line), "leaks"))
            verdict->held++;
        else
            verdict->held = 0;
    }
    free(text);
}

void verdicts_await(struct verdict *verdicts, size_t count)
{
    for (uint64_t deadline = 0;;) {
        struct verdict *least = verdicts;

        for (struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
            judge_new_intervals(verdict);
            least = verdict->held < least->held ? verdict : least;
        }
        if (least->held >= SETTLED_INTERVALS)
            return;
        test_wait(&deadline, least->name);
        child_await(least->trace->memtrace, least->trace->json_path, "\n", least->intervals + 1);
    }
}

void verdicts_confirm(struct verdict *verdicts, size_t count)
{
    /* A second signal would cut memtrace short, so each is sent only this one. */
    for (size_t i = 0; i < count; i++)
        assert_int_equal(kill(verdicts[i].trace->memtrace->pid, SIGINT), 0);
    for (struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
        child_finish(verdict->trace->test, verdict->trace->memtrace);
        verdict->report = trace_report(verdict->trace, "leaks");
        if (!is_right(verdict, verdict->report, "stacks"))
            test_fail("%s: the recording lacks the verdict. %s", verdict->name,
                      diagnosis_text(verdict->report, "summary"));
    }
}
