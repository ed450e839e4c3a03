#include "app/serve/exposition.h"
#include "base/units.h"
#include "model/catalog.h"
#include "model/container.h"

#include <math.h>
#include <string.h>

struct family family_begin(FILE *out, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_');

    fprintf(out, "# HELP memtrace_%s %s\n# TYPE memtrace_%s %s\n", name, help, name,
            suffix && !strcmp(suffix, "_total") ? "counter" : "gauge");
    return (struct family){out, name};
}

void family_add(struct family family, const char *const *labels, double value)
{
    if (isnan(value))
        return;
    fprintf(family.out, "memtrace_%s", family.name);
    for (const char *const *label = labels; label && *label; label += 2) {
        fprintf(family.out, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        for (const char *at = label[1]; *at; at++)
            fprintf(family.out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
        fputs(label[2] ? "\"" : "\"}", family.out);
    }
    fprintf(family.out, " %.16g\n", value);
}

void family_add_process(struct family family, const struct process_definition *process,
                        const char *key, const char *text, double value)
{
    struct container container = container_of_cgroup(process->cgroup);
    struct words pid = words_of("%d", process->pid);

    family_add(
        family,
        LABELS("pid", pid.text, "name", process->name, "container_id", container.id, key, text),
        value);
}

void family_single(FILE *out, const char *name, const char *help, double value)
{
    if (!isnan(value))
        family_add(family_begin(out, name, help), NULL, value);
}
