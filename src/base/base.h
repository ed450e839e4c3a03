/* Errors, memory, time and the two containers that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* Defines `name` as the text of a file, which is looked for in the repository and then among the
 * generated files. The Makefile has to know of it. */
#define EMBED_TEXT(name, file)                                                              \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
    extern const char(name)[] __attribute__((visibility("hidden")))

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

/* Why something failed and what the user can do about it, as one line each. */
struct error {
    char cause[512];
    char remedy[256];
};

/* Sets the cause, clears the remedy and returns `code`, a negative errno. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Adds the remedy and returns `code`. */
int error_remedy(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
void error_print(const struct error *error);

/* Prints "memtrace: ..." and a newline on stderr. Control characters are shown as escapes. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);

/* Copies `text` with control characters, bidirectional overrides and invalid UTF-8 turned into
 * \xNN. The result is valid UTF-8 that a terminal only displays. The caller frees it. */
char *text_printable(const char *text);
/* Quotes `text`, if it must be, as one word for a shell. It is safe to print. The caller frees it.
 */
char *text_shell_word(const char *text);
bool text_starts_with(const char *text, const char *prefix);

/* These end the program with a message when memory runs out, so sizes that come from a file must
 * be checked against a limit first. `memory_new` gives zeroed memory. */
void *memory_new(size_t count, size_t size) __attribute__((returns_nonnull));
/* For a buffer that the kernel fills, or a struct with a field that is READ_ALIGNED. Some CPUs copy
 * to other addresses at a third of the speed. */
#define READ_ALIGNMENT 64
#define READ_ALIGNED _Alignas(READ_ALIGNMENT)
void *memory_new_aligned(size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_copy(const void *memory, size_t size) __attribute__((returns_nonnull));
char *text_copy(const char *text) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* CLOCK_MONOTONIC, the clock of bpf_ktime_get_ns. */
uint64_t clock_now_ns(void);
/* Since 1970. */
uint64_t clock_unix_ns(void);
/* CPU time of the calling thread. */
uint64_t clock_thread_ns(void);
uint64_t clock_ns(clockid_t clock);
/* Sorts them. */
uint64_t median_time(uint64_t *times, size_t count);

/* A seeded generator; any value of `state` is a valid seed. */
uint64_t random_next(uint64_t *state);
/* Uniform in (0, 1). */
double random_unit(uint64_t *state);

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

/* A growing array. All zeroes is an empty one. */
#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Appends one zeroed item and gives its address, which holds until the next append. */
#define array_add(array)                                                                          \
    ((__typeof__((array)->items))array_grow(&(array)->items, &(array)->count, &(array)->capacity, \
                                            sizeof(__typeof__(*(array)->items))))
#define array_each(item, array)                                \
    for (__typeof__(*(array)->items) *(item) = (array)->items; \
         (item) && (item) < (array)->items + (array)->count; (item)++)
/* How many items come before the first for which `condition` is false. It must be false for all the
 * later ones too, since this is a binary search. */
#define array_count_while(item, array, condition)                                 \
    ({                                                                            \
        size_t low_ = 0, high_ = (array)->count;                                  \
        while (low_ < high_) {                                                    \
            size_t middle_ = low_ + (high_ - low_) / 2;                           \
            const __typeof__(*(array)->items) *(item) = &(array)->items[middle_]; \
            if (condition)                                                        \
                low_ = middle_ + 1;                                               \
            else                                                                  \
                high_ = middle_;                                                  \
        }                                                                         \
        low_;                                                                     \
    })
/* Gives an array that was copied by assignment items of its own. */
#define array_unshare(array)             \
    ((array)->capacity = (array)->count, \
     (array)->items =                    \
         memory_copy((array)->items, (array)->count * sizeof(__typeof__(*(array)->items))))
#define array_free(array) array_release(&(array)->items, &(array)->count, &(array)->capacity)

void *array_grow(void *items, size_t *count, size_t *capacity, size_t item_size)
    __attribute__((returns_nonnull));
void array_release(void *items, size_t *count, size_t *capacity);

/* The texts belong to somebody else. */
struct text_list {
    ARRAY(const char *) list;
};

/* A hash table from 64-bit keys to values of one size. Adding or removing moves the values. */
struct table {
    size_t value_size;
    size_t count;
    size_t capacity;
    unsigned char *used;
    uint64_t *keys;
    unsigned char *values;
};

#define TABLE_OF(type) ((struct table){.value_size = sizeof(type)})

/* Visits the used slots, for `table_key` and `table_value`. The table must not change meanwhile. */
#define table_each(slot, table)                                             \
    for (size_t(slot) = table_next((table), 0); (slot) < (table)->capacity; \
         (slot) = table_next((table), (slot) + 1))

void *table_find(const struct table *table, uint64_t key);
/* Finds the key's value, or adds a zeroed one. */
void *table_put(struct table *table, uint64_t key) __attribute__((returns_nonnull));
bool table_remove(struct table *table, uint64_t key);
/* Removes the entries for which `keep` returns false. It is asked once about each. */
void table_filter(struct table *table, bool (*keep)(uint64_t key, void *value, void *context),
                  void *context);
size_t table_next(const struct table *table, size_t slot);
uint64_t table_key(const struct table *table, size_t slot);
void *table_value(const struct table *table, size_t slot);
/* Leaves an empty table that can be used again. */
void table_free(struct table *table);
