/* The directories of --flame-dir and --dump-dir. */
#pragma once

#include "base/safe_path.h"

#include <stdio.h>

/* A directory in which files appear whole or not at all. Others may be able to write to it, so it
 * is held open, and no link in it is ever followed. */
struct output_dir {
    char *path;
    struct safe_path place; /* of the directory, in its parent */
    bool created;
    struct safe_path draft; /* the name in the directory that each file has until it is whole */
};

/* Creates the directory if need be, and makes sure that it can be written to. `option` names the
 * flag that gave the path. The caller closes it whatever the result. */
int output_dir_open(const char *path, const char *option, struct output_dir *out,
                    struct error *error);
/* Opens the draft. This and the next two return 0 or a negative errno. */
int output_dir_begin(const struct output_dir *folder, FILE **draft);
/* Closes the draft, and reports any write that failed. `status` may be NULL. */
int output_dir_end(FILE *draft, struct stat *status);
/* Gives the draft its name. Never replaces anything: after -EEXIST another name can be tried. */
int output_dir_publish(const struct output_dir *folder, const char *name);
/* Removes the draft after a failure to write `name`, and sets the error. */
int output_dir_fail(const struct output_dir *folder, int code, const char *name,
                    struct error *error);
/* With `discard`, removes the directory if `output_dir_open` created it and it is empty. */
void output_dir_close(struct output_dir *folder, bool discard);
