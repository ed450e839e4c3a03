#include "process/process_tree.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

struct listed_process {
    uint64_t inode; /* of its directory; another process with its pid has another */
    uint64_t start_ticks;
    uint32_t listing;
    pid_t parent;
    pid_t root; /* of its children, or 0 */
    bool has_root_settled;
};

void process_tree_init(struct process_tree *tree)
{
    *tree = (struct process_tree){TABLE_OF(struct listed_process), TABLE_OF(bool), 0};
}

void process_tree_free(struct process_tree *tree)
{
    table_free(&tree->listed);
    table_free(&tree->roots);
}

void process_tree_add_root(struct process_tree *tree, pid_t pid)
{
    table_put(&tree->roots, (uint64_t)pid);
}

/* Returns whether the process is new, and may be a descendant. */
static bool note(struct process_tree *tree, pid_t pid, uint64_t inode)
{
    struct listed_process *process = table_put(&tree->listed, (uint64_t)pid);
    bool was_listed = process->listing;

    process->listing = tree->listings;
    if (was_listed && process->inode == inode)
        return false;
    process->inode = inode;

    /* The inode also changes when the kernel has dropped it from its cache. */
    struct process_stat stat = proc_stat(pid);
    if (was_listed && process->start_ticks == stat.start_ticks)
        return false;

    bool is_root = tree->listings == 1 && table_find(&tree->roots, (uint64_t)pid);
    process->start_ticks = stat.start_ticks;
    process->parent = stat.parent;
    process->root = is_root ? pid : 0;
    process->has_root_settled = is_root || pid == getpid();
    return !process->has_root_settled;
}

/* The parents were read at different times, so a reused pid could make them a cycle. */
static pid_t root_above(const struct process_tree *tree, const struct listed_process *process)
{
    for (size_t steps = 0; process && steps < tree->listed.count; steps++) {
        if (process->has_root_settled)
            return process->root;
        process = table_find(&tree->listed, (uint64_t)process->parent);
    }
    return 0;
}

static bool is_still_listed(uint64_t pid, void *process, void *tree)
{
    (void)pid;
    return ((struct listed_process *)process)->listing == ((struct process_tree *)tree)->listings;
}

static int by_age(const void *left, const void *right)
{
    const struct tree_member *a = left, *b = right;

    if (a->start_ticks != b->start_ticks)
        return a->start_ticks < b->start_ticks ? -1 : 1;
    return a->pid - b->pid;
}

void process_tree_find_new(struct process_tree *tree, struct tree_members *out)
{
    DIR *directory = opendir("/proc");
    size_t before = out->list.count;
    struct pids new = {0};

    if (!directory)
        return;
    tree->listings++;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid > 0 && note(tree, pid, entry->d_ino))
            *array_add(&new.list) = pid;
    }
    closedir(directory);
    array_each (pid, &new.list) {
        struct listed_process *process = table_find(&tree->listed, (uint64_t)*pid);

        process->root = root_above(tree, process);
        process->has_root_settled = true;
        if (process->root)
            *array_add(&out->list) =
                (struct tree_member){*pid, process->root, process->start_ticks};
    }
    array_free(&new.list);
    table_filter(&tree->listed, is_still_listed, tree);
    if (out->list.count > before)
        qsort(out->list.items + before, out->list.count - before, sizeof(*out->list.items), by_age);
}

bool process_tree_has(const struct process_tree *tree, const struct tree_member *member)
{
    const struct listed_process *process = table_find(&tree->listed, (uint64_t)member->pid);

    return process && process->start_ticks == member->start_ticks;
}
