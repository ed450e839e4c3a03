#include "app/session/flame_dir.h"

#include "base/output_dir.h"
#include "base/units.h"
#include "report/flame/folded.h"
#include "report/flame/svg.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void write_svg(FILE *out, const struct report_input *input)
{
    svg_write_period(out, input, PERIOD_INTERVAL);
}

/* Whoever sees a picture can rely on finding its stacks. */
static const struct flame_format {
    const char *extension;
    void (*write)(FILE *out, const struct report_input *input);
} flame_formats[] = {{"folded", folded_write}, {"svg", write_svg}};

struct written {
    char *name;
    uint64_t end_ns; /* of its interval */
    struct stat status;
};

struct flames {
    struct output_dir folder;
    uint64_t keep_ns;
    uint64_t stamp_ms;           /* in the latest names */
    ARRAY(struct written) files; /* oldest first; only with `keep_ns` */
    bool told_of_latest;
};

/* ---- The directory ---- */

int flames_open(const char *path, uint64_t keep_ns, struct flames **out, struct error *error)
{
    struct flames *flames = memory_new(1, sizeof(*flames));
    int result = output_dir_open(path, "--flame-dir", &flames->folder, error);

    flames->keep_ns = keep_ns;
    if (result)
        flames_close(flames, true);
    else
        *out = flames;
    return result;
}

void flames_close(struct flames *flames, bool discard)
{
    if (!flames)
        return;
    array_each (file, &flames->files)
        free(file->name);
    array_free(&flames->files);
    output_dir_close(&flames->folder, discard);
    free(flames);
}

/* ---- One file ---- */

/* Replaces only a link. */
static int link_draft(const struct safe_path *draft, const char *target, const char *name)
{
    struct stat status;

    if (!fstatat(draft->directory, name, &status, AT_SYMLINK_NOFOLLOW) && !S_ISLNK(status.st_mode))
        return -EEXIST;
    if (symlinkat(target, draft->directory, draft->name))
        return -errno;

    int link = openat(draft->directory, draft->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (link < 0)
        return -errno;
    if (!fstat(link, &status) && S_ISLNK(status.st_mode) && status.st_nlink == 1)
        safe_path_give(link, name);
    close(link);
    return renameat(draft->directory, draft->name, draft->directory, name) ? -errno : 0;
}

/* Some file systems have no links, and the files are of use without them. */
static void point_latest(struct flames *flames, const char *target, const char *name)
{
    int result = link_draft(&flames->folder.draft, target, name);

    if (!result)
        return;
    safe_path_remove(&flames->folder.draft, "");
    if (!flames->told_of_latest)
        log_line("cannot make the link %s/%s: %s", flames->folder.path, name, strerror(-result));
    flames->told_of_latest = true;
}

/* In UTC, so that names sort by time all year. */
static struct words name_at(uint64_t unix_ms, enum view view, const struct flame_format *format)
{
    time_t seconds = (time_t)(unix_ms / 1000);
    struct tm utc = {0};
    char stamp[32];

    gmtime_r(&seconds, &utc);
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", &utc);
    return words_of("%s.%s.%03" PRIu64 "Z.%s", view_name(view), stamp, unix_ms % 1000,
                    format->extension);
}

static int write_file(struct flames *flames, const struct flame_format *format,
                      const struct report_input *input, struct error *error)
{
    enum view view = input->selection->view;
    struct written file = {.end_ns = input->aggregator->spans[PERIOD_INTERVAL].end_ns};
    struct words name = name_at(flames->stamp_ms, view, format);
    FILE *draft;
    int result = output_dir_begin(&flames->folder, &draft);

    if (!result) {
        format->write(draft, input);
        result = output_dir_end(draft, &file.status);
    }
    /* Another memtrace may have ended an interval in the same millisecond. */
    while (!result && (result = output_dir_publish(&flames->folder, name.text)) == -EEXIST) {
        name = name_at(++flames->stamp_ms, view, format);
        result = 0;
    }
    if (result)
        return output_dir_fail(&flames->folder, result, name.text, error);
    point_latest(flames, name.text,
                 words_of("%s.latest.%s", view_name(view), format->extension).text);
    if (flames->keep_ns) {
        file.name = text_copy(name.text);
        *array_add(&flames->files) = file;
    }
    return 0;
}

/* ---- Each interval ---- */

/* A file that was edited or replaced is somebody else's now. */
static bool is_as_written(int directory, const struct written *file)
{
    const struct stat *then = &file->status;
    struct stat now;

    return !fstatat(directory, file->name, &now, AT_SYMLINK_NOFOLLOW) &&
           now.st_ino == then->st_ino && now.st_size == then->st_size &&
           now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static void remove_old(struct flames *flames, uint64_t now_ns)
{
    struct written *files = flames->files.items;
    int directory = flames->folder.draft.directory;
    size_t old = 0;

    for (; old < flames->files.count && now_ns - files[old].end_ns >= flames->keep_ns; old++) {
        if (is_as_written(directory, &files[old]) && unlinkat(directory, files[old].name, 0))
            log_line("cannot remove %s/%s: %s", flames->folder.path, files[old].name,
                     strerror(errno));
        free(files[old].name);
    }
    if (!old)
        return;
    flames->files.count -= old;
    memmove(files, files + old, flames->files.count * sizeof(*files));
}

static int write_view(struct flames *flames, enum view view, const struct interval_row *row,
                      struct error *error)
{
    /* What is live is shown as it stands, and the rest as far as it came in this interval. */
    struct profile_request request = {
        .view = view, .of_interval = !views[view].has_ages, .suppressions = row->suppressions};
    struct selection selection = {.view = view};
    struct profile profile;
    struct report_input input = {.aggregator = row->aggregator,
                                 .profile = &profile,
                                 .selection = &selection,
                                 .facts = {.start_unix_ns = row->start_unix_ns, .finished = true}};
    int result = 0;

    profile_build(row->aggregator, &request, &profile);
    for (size_t i = 0; !result && i < COUNT_OF(flame_formats); i++)
        result = write_file(flames, &flame_formats[i], &input, error);
    profile_free(&profile);
    return result;
}

int flames_write(struct flames *flames, const struct interval_row *row, struct error *error)
{
    const struct aggregator *aggregator = row->aggregator;
    uint64_t end_ns = aggregator->spans[PERIOD_INTERVAL].end_ns;
    uint64_t stamp_ms = (row->start_unix_ns + end_ns) / NS_PER_MS;
    int result = 0;

    flames->stamp_ms = stamp_ms > flames->stamp_ms ? stamp_ms : flames->stamp_ms + 1;
    /* A metric stays recorded once it is, so that no `latest` link is left behind. */
    for (enum view view = 0; !result && view < VIEW_COUNT; view++)
        if (views[view].interval_title && aggregator_has_metric(aggregator, views[view].metric))
            result = write_view(flames, view, row, error);
    if (!result)
        remove_old(flames, end_ns);
    return result;
}
