#include "trace/trigger/nearest_names.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_COMPARED 128
#define MIN_CONTAINED 3
#define FAR UINT_MAX

/* The edits that turn one into the other, whatever their case; or FAR if more than `limit`. */
static unsigned edits(const char *a, const char *b, unsigned limit)
{
    size_t height = strnlen(a, MAX_COMPARED), width = strnlen(b, MAX_COMPARED);
    unsigned row[MAX_COMPARED + 1];

    if (height > width + limit || width > height + limit)
        return FAR;
    for (size_t x = 0; x <= width; x++)
        row[x] = x;
    for (size_t y = 1; y <= height; y++) {
        unsigned diagonal = row[0], lowest = row[0] = y;

        for (size_t x = 1; x <= width; x++) {
            bool differs = tolower((unsigned char)a[y - 1]) != tolower((unsigned char)b[x - 1]);
            unsigned cost = MIN(diagonal + differs, MIN(row[x], row[x - 1]) + 1);

            diagonal = row[x];
            row[x] = cost;
            lowest = MIN(lowest, cost);
        }
        if (lowest > limit)
            return FAR;
    }
    return row[width] > limit ? FAR : row[width];
}

static const char *last_part(const char *name)
{
    const char *colon = strrchr(name, ':');

    return colon ? colon + 1 : name;
}

/* A misspelling is nearest, also if outer namespaces were left out. Then come the right name in
 * another class, and names that hold the wanted one. */
static unsigned distance(const char *wanted, const char *name)
{
    size_t length = strnlen(wanted, MAX_COMPARED);
    unsigned limit = length / 3 + 1, best = edits(wanted, name, limit);

    for (const char *part = name; (part = strstr(part, "::")); part += 2) {
        unsigned inner = edits(wanted, part + 2, limit);

        best = MIN(best, inner);
    }
    if (best != FAR)
        return best;
    if (strcasecmp(last_part(wanted), last_part(name)) == 0)
        return limit + 1;
    if (length >= MIN_CONTAINED && strcasestr(name, wanted))
        return limit + 1 + strlen(name) - length;
    return FAR;
}

void nearest_offer(struct nearest *nearest, const char *name, const char *shown)
{
    unsigned far = distance(nearest->wanted, name);
    size_t at = nearest->count;

    if (far == FAR || (at == NEAREST_NAMES && far >= nearest->best[at - 1].distance))
        return;
    for (size_t i = 0; i < nearest->count; i++)
        if (strcmp(nearest->best[i].shown, shown) == 0)
            return;
    if (at == NEAREST_NAMES)
        free(nearest->best[--at].shown);
    else
        nearest->count++;
    for (; at && nearest->best[at - 1].distance > far; at--)
        nearest->best[at] = nearest->best[at - 1];
    nearest->best[at].shown = text_copy(shown);
    nearest->best[at].distance = far;
}

void nearest_finish(struct nearest *nearest, struct error *error)
{
    for (size_t i = 0; i < nearest->count; i++) {
        size_t used = strlen(error->cause), room = sizeof(error->cause) - used;
        const char *lead = i ? ", " : "; the nearest names are ";

        if (!i || strlen(lead) + strlen(nearest->best[i].shown) < room)
            snprintf(error->cause + used, room, "%s%s", lead, nearest->best[i].shown);
        free(nearest->best[i].shown);
    }
    nearest->count = 0;
}
