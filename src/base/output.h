/* Files that memtrace writes, often as root and in directories that others can write to. */
#pragma once

#include "base/base.h"

#include <stdio.h>
#include <sys/stat.h>

/* A name in a directory that is held open, so that renaming its path leads us nowhere else. */
struct place {
    int directory;
    char *name;
    bool kernel_link; /* `name` is one of /proc's links, which only the kernel can follow */
};

/* Follows only the links of root, of the effective user and of the user who ran sudo. The last
 * component need not exist. */
int place_find(const char *path, struct place *out, struct error *error);
/* Creates the place's name plus `suffix`, owned by the user who ran sudo. Returns a descriptor or
 * a negative errno, -EEXIST if anything has the name. */
int place_create(const struct place *place, const char *suffix, mode_t mode);
/* Hands something that we created to the user who ran sudo. `fd` may be an O_PATH one. */
void place_give(int fd, const char *name);
/* A name that does not exist is no error. */
int place_remove(const struct place *place, const char *suffix);
/* A place of all zeroes may be closed too. */
void place_close(struct place *place);
bool user_is_trusted(uid_t user);

/* Sets "cannot write PATH: ..." with a remedy that fits `code`, and returns `code`. */
int output_error(struct error *error, int code, const char *path);

/* A stream of text: a file, a pipe or a device. */
struct output {
    FILE *file;
    char *path;
    struct place place;
    struct stat status;
    bool created;
    bool inherited; /* standard output or error */
    off_t whole;    /* the file's size at the last flush that succeeded */
};

/* "-" is standard output. Refuses a recording and its side files, and leaves what a file holds
 * until `output_begin`. */
int output_open(const char *path, struct output *out, struct error *error);
/* Whether the two would overwrite or garble each other. */
bool output_collides(const struct output *one, const struct output *other);
int output_begin(struct output *output, struct error *error);
/* After a failure a file is cut back to the previous flush, so that it ends in a whole row. */
int output_flush(struct output *output, struct error *error);
/* With `discard`, removes the file if `output_open` created it. */
void output_close(struct output *output, bool discard);

/* A directory in which files appear whole or not at all. Others may be able to write to it, so it
 * is held open, and no link in it is ever followed. */
struct folder {
    char *path;
    struct place place; /* of the directory, in its parent */
    bool created;
    struct place draft; /* the name in the directory that each file has until it is whole */
};

/* Creates the directory if need be, and makes sure that it can be written to. `option` names the
 * flag that gave the path. The caller closes it whatever the result. */
int folder_open(const char *path, const char *option, struct folder *out, struct error *error);
/* Writes the draft. This and the next return 0 or a negative errno. `status` may be NULL. */
int folder_draft(const struct folder *folder, void (*write)(FILE *out, const void *context),
                 const void *context, struct stat *status);
/* Gives the draft its name. Never replaces anything: after -EEXIST another name can be tried. */
int folder_publish(const struct folder *folder, const char *name);
/* Removes the draft after a failure to write `name`, and sets the error. */
int folder_fail(const struct folder *folder, int code, const char *name, struct error *error);
/* With `discard`, removes the directory if `folder_open` created it and it is empty. */
void folder_close(struct folder *folder, bool discard);

/* Flushes any stream, and reports every write that failed since it was opened. */
int stream_flush(FILE *stream, const char *name, struct error *error);
