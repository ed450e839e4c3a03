/* An ELF file that a target maps. Its contents are the target's to choose, and may change or
 * shrink while it is open, so it is read with pread and never mapped. */
#pragma once

#include "binary/elf/sections.h"

/* Never changes once opened, and is counted by reference, so threads may share it. */
struct object;

/* Link-time addresses. */
struct code_range {
    uint64_t start;
    uint64_t end;
};

/* Opens `path`, following links, if it is a regular file and a 64-bit ELF for this CPU. Never
 * blocks on a FIFO and never opens a device. `name` is the path as the target knows it, and
 * `root_fd` (copied; -1 for our own) the directory that the target knows as "/".
 * Returns 0, -ENOEXEC for a file that is no usable ELF, -ENOTSUP for a 32-bit or foreign one, or
 * another negative errno. */
int object_open(const char *path, const char *name, int root_fd, struct object **out);
/* The vDSO, which is the same in every 64-bit process of this kernel. Its name is "[vdso]". */
int object_open_vdso(struct object **out);
/* Opens a file of debug data, which need hold no code. `path` and its links resolve inside the root
 * of `owner`, or inside our own when that is NULL. It may be for another CPU, as a recording may.
 */
int object_open_debug(const struct object *owner, const char *path, struct object **out);
/* Turns an O_PATH descriptor, which it closes, into a readable one for the same file. Returns
 * -ENOEXEC unless that is a regular file whose reading cannot act on the kernel. */
int object_reopen_regular(int path_fd);
struct object *object_hold(struct object *object);
/* Does nothing with NULL. */
void object_release(struct object *object);

const char *object_name(const struct object *object);
const char *object_base_name(const struct object *object);
/* Gives a program the name under which it was started. The first one stays. */
void object_set_alias(struct object *object, const char *alias);
/* Its alias, or else its base name. */
const char *object_shown_name(const struct object *object);
/* By its path, its alias, its base name, or that without a version: libpool.so for libpool.so.1.2.
 */
bool object_is_called(const struct object *object, const char *wanted);
bool object_is_go(const struct object *object);
/* In hexadecimal; "" when it has none. */
const char *object_build_id(const struct object *object);
/* The dynamic loader that it asks for, or NULL. */
const char *object_interpreter(const struct object *object);
int object_fd(const struct object *object);

/* The size of the file when it was opened. */
uint64_t object_size(const struct object *object);
/* Whether it is for this CPU, so that its code can be decoded. */
bool object_is_native(const struct object *object);
/* Reads exactly `size` bytes at a file offset. */
bool object_read(const struct object *object, uint64_t offset, void *buffer, size_t size);
/* Reads from a link-time address, and returns how many bytes it got: fewer at a segment's end. */
size_t object_read_at(const struct object *object, uint64_t address, void *buffer, size_t size);
/* The same for an address that must be in the code. It reads on past the segment's end. */
size_t object_read_code(const struct object *object, uint64_t address, void *buffer, size_t size);
/* Whether a section holds any of `texts`, a list of short ones that ends with NULL. */
bool object_holds_text(const struct object *object, const GElf_Shdr *section,
                       const char *const *texts);
/* The first program header of a type, or NULL. Only those of PT_LOAD have been checked. */
const Elf64_Phdr *object_segment(const struct object *object, uint32_t type);
/* The loaded segment, executable or not, whose file contents hold a link-time address, or NULL. */
const Elf64_Phdr *object_segment_at(const struct object *object, uint64_t address);
const Elf64_Phdr *object_segments(const struct object *object, size_t *count);

/* The link-time addresses of all its loaded segments, with the zeroed data at their ends. */
struct code_range object_load_range(const struct object *object);

/* Whether the file is large enough on disk to account for `size` bytes in memory. */
bool object_affords(const struct object *object, uint64_t size);

/* A handle for the calling thread alone, since libelf is not thread-safe; end it with elf_end,
 * before the object is released. Sections past the limits appear as empty ones of type SHT_NOBITS.
 * Returns NULL, which libelf's functions accept, when the headers are unusable. */
Elf *object_elf(const struct object *object);

/* Convert between file offsets and link-time addresses, in executable segments. `offset` may be
 * the page-aligned start of a mapping, which can lie before its segment. */
bool object_address_of(const struct object *object, uint64_t offset, uint64_t *address);
bool object_offset_of(const struct object *object, uint64_t address, uint64_t *offset);
/* Whether an executable segment covers a link-time address, also in a debug file, which has the
 * segments without their contents. */
bool object_has_code_at(const struct object *object, uint64_t address);
/* The link-time addresses from the first executable byte to just after the last. */
void object_code_range(const struct object *object, uint64_t *start, uint64_t *end);
