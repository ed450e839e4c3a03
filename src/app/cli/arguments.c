#include "app/cli/arguments.h"
#include "trace/trigger/syntax.h"

#include <string.h>

static bool is_stdout(const char *path)
{
    return path && !strcmp(path, "-");
}

bool arguments_claim_stdout(const struct arguments *arguments)
{
    return is_stdout(arguments->json_path) || is_stdout(arguments->csv_path);
}

bool arguments_trace(const struct arguments *arguments)
{
    return arguments->subcommand == SUBCOMMAND_TRACE ||
           (arguments->subcommand == SUBCOMMAND_TOP && !arguments->recording);
}

void arguments_free(struct arguments *arguments)
{
    array_free(&arguments->pids.list);
    named_functions_free(&arguments->allocator);
    triggers_free(&arguments->cuts.triggers);
    array_free(&arguments->push.labels.list);
    array_free(&arguments->debug_search.directories.list);
}

struct selection arguments_selection(const struct arguments *arguments)
{
    return (struct selection){
        .view = arguments->view == NO_CHOICE ? VIEW_LIVE : (enum view)arguments->view,
        .any_view = arguments->view == NO_CHOICE,
        .thread = arguments->thread,
        .split_threads = arguments->split_threads,
        .weight = arguments->weight == NO_CHOICE ? WEIGHT_ACTUAL : (enum weight)arguments->weight,
        .any_weight = arguments->weight == NO_CHOICE,
        .from = arguments->from,
        .to = arguments->to,
        .older_ns = arguments->older_ns,
        .focus = arguments->focus,
        .debug_search = &arguments->debug_search,
        .pid = (int32_t)arguments->selected_pid,
        .snapshot = (uint32_t)arguments->snapshot,
        .scope = arguments->scope,
    };
}
