#include "app/cli/arguments.h"
#include "trace/trigger/syntax.h"

#include <stdlib.h>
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
    free((char *)arguments->sides[OLD].recording);
    free((char *)arguments->sides[NEW].recording);
}
