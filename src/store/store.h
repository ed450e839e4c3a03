/* The recording: one SQLite file, described in docs/reference/recording.md. */
#pragma once

#include "model/catalog.h"
#include "model/epoch_range.h"
#include "model/forgotten.h"
#include "model/recording_facts.h"
#include "model/selection.h"

struct store_writer;

/* Creates the recording. With `force`, an existing file stays as it is until the start. Gives NULL
 * for /dev/null. */
int store_create(const char *path, bool force, struct store_writer **out, struct error *error);
int store_start(struct store_writer *writer, uint64_t unix_ns, uint64_t interval_ns,
                const char *command_line, struct error *error);
/* The epoch's definitions are already in the catalog. Commits when the epoch ends an interval or
 * has a snapshot. */
int store_add(struct store_writer *writer, const struct catalog *catalog, const struct epoch *epoch,
              struct error *error);
/* Replaces the epochs up to the horizon by one that holds the state at their end, and deletes the
 * definitions that have left the catalog. Comes between two intervals. */
int store_forget(struct store_writer *writer, const struct forgotten *forgotten,
                 struct error *error);
int store_finish(struct store_writer *writer, struct error *error);
/* Removes a recording that was never started. */
void store_writer_close(struct store_writer *writer);

/* Sees the recording as it was when it was opened, and trusts nothing in it. */
struct store_reader;

/* Fills an empty catalog, which the caller frees whatever the result. */
int store_open(const char *path, struct catalog *catalog, struct recording_facts *facts,
               struct store_reader **out, struct error *error);
/* Rounds a selection's times to epochs. Without --from it starts after the last reset before its
 * end. */
int store_resolve(struct store_reader *reader, const struct selection *selection,
                  struct epoch_filter *out, struct error *error);
/* Gives a bit for each enum heap_mode that these epochs used. `pid` is 0 for all. */
int store_modes(struct store_reader *reader, struct epoch_range epochs, int32_t pid, unsigned *out,
                struct error *error);
/* Gives a bit for the enum scan_depth of each scan that the filter selects, and with `earlier` of
 * those that `store_earlier_scans` gives. From then on each process's last scan of each depth among
 * them comes with its sums. Other scans have theirs only if METRIC_SCANNED is wanted. */
int store_select_scans(struct store_reader *reader, const struct epoch_filter *filter, bool earlier,
                       unsigned *depths, struct error *error);
/* Gives an epoch that has nothing but the scans that --keep has left of the dropped time, oldest
 * first, each in a part of its own. It holds until the next call. */
int store_earlier_scans(struct store_reader *reader, const struct epoch **out, struct error *error);
/* Gives the next epoch, without definitions, which holds until the next call. The labels of its
 * marks are not yet safe to print. `wanted` has a bit for each enum metric to read.
 * Returns 1, 0 at the end, or a negative errno. */
int store_next(struct store_reader *reader, unsigned wanted, const struct epoch **out,
               struct error *error);
/* Gives, in the same way, an epoch that has nothing but each MARK_KILLED after the epoch `last`.
 * Returns 0 or a negative errno. */
int store_later_deaths(struct store_reader *reader, uint32_t last, const struct epoch **out,
                       struct error *error);
/* Sets the error for a recording whose contents make no sense, and returns its code. */
int store_damaged(const struct store_reader *reader, const char *what, struct error *error);
void store_reader_close(struct store_reader *reader);
