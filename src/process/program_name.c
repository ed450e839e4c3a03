#include "process/program_name.h"

#include "base/descriptors.h"
#include "base/units.h"
#include "process/maps.h"
#include "process/memory.h"
#include "process/proc.h"
#include "shared.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define MOST_AUXV_ENTRIES 64

/* An upgrade replaces the file of a running program, whose links then lead to the new one. */
static void read_link(const char *link, char path[PATH_MAX])
{
    ssize_t length = readlink(link, path, PATH_MAX - 1);

    path[MAX(length, 0)] = '\0';
    path_drop_deleted_mark(path);
}

static uint64_t exec_path_address(pid_t thread)
{
    Elf64_auxv_t entries[MOST_AUXV_ENTRIES] = {0};
    int fd = proc_open(thread, "auxv", O_RDONLY);
    bool is_read = fd >= 0 && read(fd, entries, sizeof(entries)) > 0;

    close_if_open(fd);
    for (size_t i = 0; is_read && i < COUNT_OF(entries); i++)
        if (entries[i].a_type == AT_EXECFN)
            return entries[i].a_un.a_val;
    return 0;
}

/* The kernel copies the path that exec was given to the top of the stack. That is above the
 * arguments and the environment, which servers overwrite with their titles. */
static void read_exec_path(pid_t thread, char path[PATH_MAX])
{
    uint64_t address = exec_path_address(thread);
    struct memory_reader reader = memory_reader_open(thread);
    size_t length = 0;

    while (address && length < PATH_MAX - 1 && !memchr(path, '\0', length) &&
           memory_reader_page(&reader, address + length) == MEMORY_PRIVATE) {
        size_t size =
            MIN(MIN_PAGE_SIZE - (address + length) % MIN_PAGE_SIZE, PATH_MAX - 1 - length);

        if (!memory_reader_read(&reader, address + length, path + length, size))
            break;
        length += size;
    }
    path[length] = '\0';
    memory_reader_close(&reader);
}

static bool leads_to(pid_t thread, const char *path, const char *program)
{
    int root = proc_open(thread, "root", O_PATH | O_DIRECTORY);
    int fd = root < 0 ? -1 : open_in_root(root, path, 0);
    char found[PATH_MAX] = "";

    if (fd >= 0)
        read_link(words_of("/proc/self/fd/%d", fd).text, found);
    close_if_open(fd);
    close_if_open(root);
    return !strcmp(found, program);
}

/* A relative path may be from a directory that the process has left, so the name is also tried
 * beside the program. */
static bool is_name_of(pid_t thread, const char *path, const char *program)
{
    const char *name = basename(path);
    char directory[PATH_MAX] = "";

    if (!*name || !*program)
        return false;
    if (!strcmp(name, basename(program)))
        return true;
    if (*path != '/')
        read_link(words_of("/proc/%d/cwd", thread).text, directory);

    char *given = text_format("%s/%s", directory, path);
    char *beside = text_format("%.*s%s", (int)(basename(program) - program), program, name);
    bool leads = leads_to(thread, given, program) || leads_to(thread, beside, program);
    free(given);
    free(beside);
    return leads;
}

struct program_name program_name_read(pid_t pid, pid_t thread)
{
    char program[PATH_MAX], given[PATH_MAX] = "", *comm = proc_text(pid, "comm");

    read_link(words_of("/proc/%d/exe", thread).text, program);
    if (*program)
        read_exec_path(thread, given);

    const char *name = is_name_of(thread, given, program)  ? basename(given)
                       : is_name_of(thread, comm, program) ? basename(comm)
                                                           : NULL;
    struct program_name found = program_name_copy(
        name ? name : comm, name && program_name_is_alias(name, program) ? program : "");
    free(comm);
    return found;
}

struct program_name program_name_copy(const char *name, const char *alias_of)
{
    return (struct program_name){text_copy(name), text_copy(alias_of)};
}

void program_name_free(struct program_name *name)
{
    free(name->name);
    free(name->alias_of);
    *name = (struct program_name){0};
}

bool program_name_is_alias(const char *name, const char *path)
{
    const char *real = basename(path);

    if (!text_starts_with(real, name))
        return true;
    real += strlen(name);
    return real[strspn(real, "0123456789.-")];
}
