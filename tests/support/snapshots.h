/* Reads the snapshots and marks of a finished trace. */
#pragma once

#include "tests/support/harness.h"

#include <string.h>

/* `list` is "snapshots", "marks" or "large_requests". */
static inline const json_t *listed(const struct trace *trace, const char *list, size_t count)
{
    const json_t *items = json_object_get(trace->summary, list);

    assert_true(json_is_array(items));
    assert_int_equal(json_array_size(items), count);
    return items;
}

/* "" for null. */
static inline const char *text_in(const json_t *item, const char *key)
{
    const char *text = json_string_value(json_object_get(item, key));

    return text ? text : "";
}

static inline bool flag_in(const json_t *item, const char *key)
{
    assert_true(json_is_boolean(json_object_get(item, key)));
    return json_is_true(json_object_get(item, key));
}

/* `event` is 0 for none. */
static inline void assert_snapshot(const json_t *snapshots, size_t number, const char *kind,
                                   int64_t event, int64_t live_requested)
{
    const json_t *snapshot = json_array_get(snapshots, number - 1);

    assert_int_equal(document_number(snapshot, "number"), number);
    assert_string_equal(text_in(snapshot, "kind"), kind);
    assert_int_equal(json_integer_value(json_object_get(snapshot, "event")), event);
    assert_int_equal(document_number(snapshot, "live_requested"), live_requested);
    assert_false(flag_in(snapshot, "merged") || flag_in(snapshot, "estimate"));
}

static inline bool has_frame(const json_t *mark, const char *function)
{
    const json_t *frames = json_object_get(mark, "frames");

    for (size_t i = 0; i < json_array_size(frames); i++)
        if (strcmp(text_in(json_array_get(frames, i), "function"), function) == 0)
            return true;
    return false;
}

/* The requested bytes that are live at a snapshot, by stack. */
static inline struct folded *live_at(const struct trace *trace, size_t number)
{
    return folded_export(trace, WORDS("--snapshot", test_format(trace->test, "%zu", number),
                                      "--weight", "requested"));
}
