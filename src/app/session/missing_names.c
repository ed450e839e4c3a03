#include "app/session/missing_names.h"
#include "base/units.h"
#include "binary/symbol/debug_package.h"
#include "binary/symbol/debug_store.h"
#include "model/own_frames.h"

#include <stdlib.h>
#include <string.h>

#define MOST_MESSAGES 3
/* A frame matters if it is among so many innermost own calls of a stack, */
#define LEADING_CALLS 2
/* and such stacks have this share of a profile, counted among its heaviest. */
#define LEAST_SHARE 0.1
#define HEAVIEST_STACKS 100

static bool was_told(const struct missing_names *names, uint32_t module)
{
    array_each (told, &names->told.list)
        if (*told == module)
            return true;
    return false;
}

static bool may_have_news(const struct missing_names *names, const struct catalog *catalog)
{
    array_each (location, &catalog->locations)
        if (location->line_count && !location->named && !was_told(names, location->module))
            return names->told.list.count < MOST_MESSAGES;
    return false;
}

static void tell(const struct missing_names *names, const struct catalog *catalog, uint32_t process,
                 const struct catalog_module *module)
{
    if (!module && *catalog_process(catalog, process)->missing_frames)
        return;
    if (!module) {
        log_line("some frames have no names, since their code was made at run time; have the "
                 "runtime write a perf map, as `node --perf-basic-prof` does");
        return;
    }

    const char *file = catalog_shown_path(catalog, process, module);
    const char *flags = debug_search_flags_left(names->search);
    struct words other = words_of("%s%s", flags ? ", or use " : "", flags ?: "");
    char *package = debug_package_of(DPKG_LISTS, module->path, module->build_id);
    if (package)
        log_line("some frames of %s have no names; install %s%s and trace again%s", file, package,
                 strstr(package, "-dbgsym") ? " from the archive of debug symbols" : "",
                 other.text);
    else if (*module->build_id)
        log_line("some frames of %s have no names; install its debug symbols (build id %s) and "
                 "trace again%s",
                 file, module->build_id, other.text);
    else
        log_line("some frames of %s have no names; trace a build of it that is not stripped", file);
    free(package);
}

/* The first place without a name among a stack's leading calls, or NULL. */
static const struct location *unnamed_in(const struct profile *profile, const struct calls *calls)
{
    size_t seen = 0;

    array_each (call, &calls->list) {
        const struct location *location = &profile->catalog->locations.items[call->location - 1];
        const struct catalog_module *module = catalog_module_of(profile->catalog, call);
        bool is_busy = call == calls->list.items && metrics[profile->metric].is_time;

        if (!is_busy && !call_is_own(profile->catalog, call))
            continue;
        /* No package has the vDSO. */
        if (!location->named && !(module && *module->path == '['))
            return location;
        if (++seen == LEADING_CALLS)
            break;
    }
    return NULL;
}

static void check_view(struct missing_names *names, const struct interval_row *row, enum view view)
{
    struct profile_request request = {.view = view, .suppressions = row->suppressions};
    struct table shares = TABLE_OF(double);
    struct calls calls = {0};
    struct profile profile;

    profile_build(row->aggregator, &request, &profile);
    for (size_t i = 0; i < profile_top(&profile, HEAVIEST_STACKS); i++) {
        const struct profile_entry *entry = &profile.entries.items[i];

        catalog_calls(profile.catalog, entry->stack, &calls);

        const struct location *unnamed = unnamed_in(&profile, &calls);
        if (!unnamed || was_told(names, unnamed->module) || names->told.list.count == MOST_MESSAGES)
            continue;

        double *share = table_put(&shares, unnamed->module);
        *share += view == VIEW_LEAKS ? 1 : profile_share(&profile, entry);
        if (*share >= LEAST_SHARE) {
            *array_add(&names->told.list) = unnamed->module;
            tell(names, profile.catalog, entry->stack->process,
                 catalog_module(profile.catalog, unnamed->module));
        }
    }
    array_free(&calls.list);
    table_free(&shares);
    profile_free(&profile);
}

void missing_names_tell(struct missing_names *names, const struct interval_row *row)
{
    const struct aggregator *aggregator = row->aggregator;
    bool has_heap = aggregator_has_heap(aggregator);

    if (!may_have_news(names, aggregator->catalog))
        return;
    if (has_heap)
        check_view(names, row, VIEW_LEAKS);
    if (!names->only_suspects)
        check_view(names, row,
                   has_heap && !aggregator->sampling.whole_machine ? VIEW_ALLOC : VIEW_CPU);
}

void missing_names_free(struct missing_names *names)
{
    array_free(&names->told.list);
}
