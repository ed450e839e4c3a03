#include "app/cli/diff_operands.h"

#include "app/cli/values.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static int parse_part(char *part, struct selection *selection)
{
    char *dots = strstr(part, "..");
    uint64_t snapshot;

    if (dots) {
        *dots = '\0';
        selection->from = selection->to = (struct moment){0};
        selection->snapshot = 0;
        return (*part && parse_moment(part, &selection->from)) ||
               (dots[2] && parse_moment(dots + 2, &selection->to));
    }
    if (parse_number(part, &snapshot) || !snapshot || snapshot > UINT32_MAX)
        return -EINVAL;
    selection->to = (struct moment){0};
    selection->snapshot = (uint32_t)snapshot;
    return 0;
}

int side_parse(const char *text, struct selection selection, struct diff_side *out,
               struct error *error)
{
    char *path = text_copy(text), *at = strrchr(path, '@');

    *out = (struct diff_side){text, path, selection};
    if (!at || strchr(at, '/') || access(path, F_OK) == 0)
        return 0;
    *at = '\0';
    if (!parse_part(at + 1, &out->selection))
        return selection_check(&out->selection, error);
    error_set(error, -EINVAL, "'%s' is no file, and no part of one", text);
    return error_remedy(error, -EINVAL, "write FILE, FILE@3 for a snapshot, or FILE@10s..1m");
}
