/* The arithmetic of the modes that see only some calls. Nothing here touches the kernel, so all of
 * it can run on simulated streams. */
#pragma once

#include "model/epoch.h"

#include <sys/types.h>

/* ---- The budget ---- */

/* Tracing earns credit as the target works, and spends it. */
struct budget {
    double share;
    double credit_ns;
    double most_ns;
};

/* The longest that exact tracing may outrun the budget. */
#define BUDGET_BURST_NS (50 * NS_PER_MS)

#define LEAST_CAPACITY 0.02

struct budget budget_new(double share);
/* The work that a target could do in a second: its CPU time, or if that is more, the time in which
 * it does not wait for a CPU. Both arguments are shares of the time, summed over its threads. */
double budget_capacity(double load, double waiting);
/* What a target with that load loses to this much of our CPU time. */
uint64_t budget_own_cost(uint64_t cpu_ns, double load, unsigned cpus);
/* Work is time times capacity. */
void budget_earn(struct budget *budget, uint64_t work_ns);
/* Whether the debt is more than the jitter of a pause explains. */
bool budget_is_overdrawn(const struct budget *budget, uint64_t allowance_ns);
void budget_spend(struct budget *budget, uint64_t cost_ns);
/* The share that windows may spend of a budget. A `server` is one whose requests they would slow.
 */
double budget_aim(double budget, bool samples_cpu, bool server);
/* How much the next window may stall the target, given what opening and closing one costs, and how
 * many threads the last one stalled at a time. */
uint64_t budget_window_allowance(uint64_t fixed_cost_ns, double stalled_threads);
/* A random wait that on average pays off the debt. `threads` is the capacity. */
uint64_t budget_pause(struct budget *budget, double threads, uint64_t *random);

/* ---- Weights ---- */

/* How many blocks one that was seen stands for, and the bounds of that. */
struct weight {
    double likely;
    double low;
    double high;
};

struct window_facts {
    uint64_t span_ns;   /* the time that it stands for: since the end of the previous one */
    uint64_t length_ns; /* during which it recorded allocations */
    uint64_t stall_ns;  /* the modelled cost of its probes in that time, over all threads */
    uint64_t calls;     /* allocations that it recorded */
    double threads;     /* the capacity */
};

struct weight weight_of_window(const struct window_facts *window);
/* For a block picked by a Poisson process with one point in `mean_bytes`. */
struct weight weight_of_sample(uint64_t requested, uint64_t mean_bytes);

/* Sums of weighted blocks, by kind, stack and birth. */
struct sums {
    struct table by_key;
};

struct sums sums_new(void);
/* `key` gives all but the amount and the estimate. */
void sums_add(struct sums *sums, const struct count *key, uint64_t requested, uint64_t actual,
              struct weight weight);
/* Appends the sums to a process's counts and empties them. */
void sums_move(struct sums *sums, struct process_epoch *part);
void sums_free(struct sums *sums);

/* ---- Fingerprints: hashes of a block's first words, never the bytes ---- */

#define FINGERPRINT_WORDS 16

/* What there is to read at a block. */
struct block_view {
    enum {
        PAGE_RESIDENT,
        PAGE_ABSENT,
        PAGE_UNKNOWN, /* swapped out, or the process has gone */
        PAGE_FORBIDDEN,
    } page;
    uint64_t header; /* glibc only: the chunk's size word */
    uint64_t words[FINGERPRINT_WORDS];
    uint64_t next_header; /* glibc only: the next chunk's; 0 when it was not read */
};

struct block_place {
    uint64_t address;
    uint64_t requested;
    uint64_t actual;
    enum size_rule rule;
};

/* Reads the first words of blocks, and only from pages that are resident. Returns -EACCES if it may
 * not. */
int proc_peek_blocks(pid_t thread, const struct block_place *places, struct block_view *views,
                     size_t count);

struct fingerprint {
    uint16_t words[FINGERPRINT_WORDS];
    uint16_t changed; /* a bit for each word that has ever changed */
    bool taken;
};

enum verdict {
    VERDICT_SAME,
    VERDICT_WRITTEN, /* a word or two have changed: a link, a counter */
    VERDICT_GONE,    /* the allocator says that it is free, or it holds something else */
};

/* Compares, and brings the fingerprint up to date. `secret` keys the hashes. */
enum verdict fingerprint_check(struct fingerprint *print, const struct block_place *place,
                               const struct block_view *view, uint64_t secret);

/* ---- Survivors: blocks whose frees go unseen, checked from outside ---- */

struct block_reader {
    void (*read)(void *context, const struct block_place *places, struct block_view *views,
                 size_t count);
    void *context;
};

struct seen_block {
    struct block_place place;
    uint32_t stack;
    uint32_t epoch;
    uint64_t time;
};

struct survivors;

struct survivors *survivors_new(const struct block_reader *reader, uint64_t seed);
void survivors_free(struct survivors *survivors);
size_t survivors_count(const struct survivors *survivors);

/* While frees are being seen, the blocks allocated meanwhile are newcomers. */
void survivors_arrive(struct survivors *survivors, const struct seen_block *block);
/* The address was freed, or handed out again. Returns whether it was a newcomer's, and then gives
 * that block. */
bool survivors_depart(struct survivors *survivors, uint64_t address, uint64_t time,
                      struct seen_block *newcomer);
/* Fingerprints a sample of the newcomers. While frees are still being seen, so that a fingerprint
 * is never that of the address's next owner. */
void survivors_fingerprint(struct survivors *survivors);
/* Frees go unseen from here on: the sample becomes survivors. */
void survivors_admit(struct survivors *survivors, struct weight weight);
/* In place of that, if some frees may have gone unseen. */
void survivors_discard_newcomers(struct survivors *survivors);
/* Adds a block that is known to be live. Its first check takes its fingerprint. */
void survivors_adopt(struct survivors *survivors, const struct seen_block *block);
/* The same for one found on a growth path. One that was `touched` comes again, with the same time,
 * as it turns out to be larger. */
void survivors_adopt_large(struct survivors *survivors, const struct seen_block *block,
                           bool touched);
/* Checks at most `most` of those that are due. Returns whether more are. */
bool survivors_check(struct survivors *survivors, uint64_t now, size_t most);
/* Adds those that pass as COUNT_SURVIVOR. */
void survivors_census(struct survivors *survivors, uint64_t now, uint32_t epoch, struct sums *sums);
