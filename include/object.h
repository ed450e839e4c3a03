/* An ELF file that a target maps. Its contents are the target's to choose, and may change or
 * shrink while it is open, so it is read with pread and never mapped. */
#ifndef MEMTRACE_OBJECT_H
#define MEMTRACE_OBJECT_H

#include "base.h"

#include <libelf.h>

/* Never changes once opened, and is counted by reference, so threads may share it. */
struct object;

/* Opens `path`, following links, if it is a regular file and a 64-bit ELF for this CPU. Never
 * blocks on a FIFO and never opens a device. `name` is the path as the target knows it, and
 * `root_fd` (copied; -1 for our own) the directory that the target knows as "/".
 * Returns 0, -ENOEXEC for a file that is no usable ELF, -ENOTSUP for a 32-bit or foreign one, or
 * another negative errno. */
int object_open(const char *path, const char *name, int root_fd, struct object **out);
/* The vDSO, which is the same in every 64-bit process of this kernel. Its name is "[vdso]". */
int object_open_vdso(struct object **out);
struct object *object_hold(struct object *object);
void object_release(struct object *object);

const char *object_name(const struct object *object);
/* In hexadecimal; "" when it has none. */
const char *object_build_id(const struct object *object);
/* The dynamic loader that it asks for, or NULL. */
const char *object_interpreter(const struct object *object);
int object_fd(const struct object *object);

/* A handle of the caller's own, since libelf is not thread-safe; end it with elf_end. */
Elf *object_elf(const struct object *object);

/* Convert between file offsets and link-time addresses, in executable segments. `offset` may be
 * the page-aligned start of a mapping, which can lie before its segment. */
bool object_address_of(const struct object *object, uint64_t offset, uint64_t *address);
bool object_offset_of(const struct object *object, uint64_t address, uint64_t *offset);
/* The link-time addresses from the first executable byte to just after the last. */
void object_code_range(const struct object *object, uint64_t *start, uint64_t *end);

#endif
