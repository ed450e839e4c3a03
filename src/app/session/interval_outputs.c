#include "app/session/interval_outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_per_process(const struct series *series)
{
    return strstr(series->pattern, "%p");
}

/* A pid that comes round again gets PID.2, PID.3 and so on. */
static char *path_for(const struct series *series, int32_t pid)
{
    const unsigned *earlier = table_find(&series->closed, (uint32_t)pid);
    char *label = earlier ? text_format("%d.%u", pid, *earlier + 1) : text_format("%d", pid);
    char *path = text_copy(series->pattern);

    for (char *mark; (mark = strstr(path, "%p"));) {
        char *next = text_format("%.*s%s%s", (int)(mark - path), path, label, mark + 2);

        free(path);
        path = next;
    }
    free(label);
    return path;
}

static int refuse_shared(const char *path, struct error *error)
{
    error_set(error, -EEXIST, "--json and --csv would both write to %s", path);
    return error_remedy(error, -EEXIST, "give each a file of its own");
}

static int open_output(struct series *series, int32_t pid, struct error *error)
{
    const struct table *others = &series->sibling->outputs;
    char *path = path_for(series, pid);
    struct output output;
    int result = output_open(path, &output, error);

    table_each (slot, others)
        if (!result && output_collides(&output, table_value(others, slot)))
            result = refuse_shared(path, error);
    if (result)
        output_close(&output, true);
    else
        *(struct output *)table_put(&series->outputs, (uint32_t)pid) = output;
    free(path);
    return result;
}

/* The names are not known before the processes are, but a bad directory can be found now. */
static int check_directory(const struct series *series, struct error *error)
{
    struct safe_path place;

    if (strchr(strstr(series->pattern, "%p"), '/'))
        return 0;

    int result = safe_path_find(series->pattern, &place, error);
    if (result)
        return result;
    if (faccessat(place.directory, ".", W_OK, AT_EACCESS))
        result = output_error(error, -errno, series->pattern);
    safe_path_close(&place);
    return result;
}

int series_open(struct series *series, const char *pattern, struct error *error)
{
    series->outputs = TABLE_OF(struct output);
    series->closed = TABLE_OF(unsigned);
    series->pattern = pattern;
    if (!pattern)
        return 0;
    if (!is_per_process(series))
        return open_output(series, 0, error);
    if (series->sibling->pattern && !strcmp(series->sibling->pattern, pattern))
        return refuse_shared(pattern, error);
    return check_directory(series, error);
}

static int begin_output(const struct series *series, int32_t pid, struct error *error)
{
    struct output *output = table_find(&series->outputs, (uint32_t)pid);
    int result = output_begin(output, error);

    if (result || !series->header)
        return result;
    series->header(output->file);
    return output_flush(output, error);
}

int series_start(struct series *series, struct error *error)
{
    return series->outputs.count ? begin_output(series, 0, error) : 0;
}

static int write_row(struct series *series, const struct interval_row *row, struct error *error)
{
    int32_t pid = row->totals->pid;
    uint64_t key = (uint32_t)pid;
    int result = 0;

    if (!table_find(&series->outputs, key)) {
        result = open_output(series, pid, error);
        if (!result)
            result = begin_output(series, pid, error);
        if (result)
            return result;
    }

    struct output *output = table_find(&series->outputs, key);
    series->row(output->file, row);
    result = output_flush(output, error);
    if (row->totals->ended) {
        output_close(output, false);
        table_remove(&series->outputs, key);
        ++*(unsigned *)table_put(&series->closed, key);
    }
    return result;
}

int series_write(struct series *series, const struct interval_row *sum, struct error *error)
{
    const struct table *by_pid = &sum->aggregator->by_pid;
    struct interval_row row = *sum;
    int result = 0;

    if (!series->pattern)
        return 0;
    if (!is_per_process(series))
        return write_row(series, sum, error);
    array_each (pid, &sum->aggregator->active_pids.list) {
        row.totals = table_find(by_pid, *pid);
        if (!result)
            result = write_row(series, &row, error);
    }
    return result;
}

void series_close(struct series *series, bool discard)
{
    table_each (slot, &series->outputs)
        output_close(table_value(&series->outputs, slot), discard);
    table_free(&series->outputs);
    table_free(&series->closed);
}
