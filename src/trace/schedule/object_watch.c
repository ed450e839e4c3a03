#include "trace/schedule/object_watch.h"

#include "runtime/python/next_blocks.h"
#include "trace/attach/watchpoints.h"
#include "trace/kernel/watchpoints.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define SHARE_OF_BUDGET 0.5
/* One sample on a slow copy costs 10 ms at once, and need not end the watch. */
#define MOST_CREDIT_NS (12.0 * NS_PER_MS)
#define MOST_DEBT_NS (12.0 * NS_PER_MS)
/* A block that costs this much between two looks is left, so it is the longest slow spell. */
#define WORD_ALLOWANCE_NS (2 * NS_PER_MS)
/* With watchpoints set, a switch of threads was measured to cost this much of a trap more. */
#define TRAPS_PER_SWITCH 0.6
/* Without CPU samples, slow copies are taken to cost this share of the process's CPU time. */
#define UNMEASURED_COPIES 0.05

#define LOOK_NS (100 * NS_PER_MS)
/* The block is one of those that the growth takes in this time. A program that works in bursts
 * would otherwise show only what each burst makes first. */
#define HORIZON_SECONDS 1.0
#define FEWEST_AHEAD 16
/* Until its turn comes, short-lived objects can use a block so often that its watch is given up.
 * Each time, the horizon of its size is halved, and each object that stays doubles it again. */
#define MOST_HORIZON_HALVINGS 5
#define LONGEST_UNWRITTEN_NS (3 * NS_PER_S / 2)
#define LONGEST_QUIET_NS (NS_PER_S / 2)
#define LONGEST_WATCH_NS (8 * NS_PER_S)
/* An object stays if it outlives its watch. That is long for a stack's first, and halves with each
 * that has stayed, but is always some times the longest life that the stack's objects have had. */
#define FIRST_STAY_NS NS_PER_S
#define MOST_HALVINGS 5
#define LIVES_PER_STAY 3
#define MOST_STACKS 4096
#define MOST_UNSCANNED 1024
#define RETRY_NS (2 * NS_PER_S)

struct stack_lives {
    uint64_t longest_ns;
    unsigned stayed;
};

struct watching {
    struct traced_process *process;
    struct program_watch *own;
    struct object_watch *watch;
    struct stacks *stacks;
    const struct python *python;
    struct live_memory live;
    uint64_t now;
};

void object_watch_aim(struct traced_program *program, const struct watch_aims *aims)
{
    if (!program->watch && !aims->is_wanted)
        return;
    if (!program->watch) {
        program->watch = memory_new(1, sizeof(*program->watch));
        program->watch->lives = TABLE_OF(struct stack_lives);
    }
    program->watch->aims = *aims;
}

/* NULL for a stack that is not known. */
static struct stack_lives *lives_of(struct watching *watching, uint64_t id, uint32_t *stack)
{
    const struct known_stack *known = id ? stacks_use(watching->stacks, id) : NULL;

    if (!known)
        return NULL;
    if (watching->own->lives.count == MOST_STACKS)
        table_free(&watching->own->lives);
    *stack = known->stack;
    return table_put(&watching->own->lives, known->stack);
}

static void keep_object(struct watching *watching, const struct watched_word *word,
                        struct watched_object object, struct stack_lives *lives)
{
    const struct runtime_memory *memory = &watching->live.memory;
    struct watched_list *unscanned = &watching->own->unscanned;
    uint8_t *halvings = &watching->own->horizon_halvings[pooled_class_of(object.size)];

    object.print = watched_object_print(memory, &object);
    if (python_layout_at(watching->python, memory, object.address, object.size) != object.layout ||
        (!word->is_count && word_is_dead(word->address, runtime_word(memory, word->address))) ||
        !object.print || unscanned->list.count == MOST_UNSCANNED)
        return;
    *array_add(&unscanned->list) = object;
    lives->stayed++;
    *halvings -= *halvings > 0;
}

/* Returns whether the watchpoint is to stay there. */
static bool look_at(struct watching *watching, int index)
{
    /* BPF sets a stack after its time of birth. */
    uint64_t stack = __atomic_load_n(&watching->watch->words[index].stack, __ATOMIC_ACQUIRE);
    const struct watched_word word = watching->watch->words[index];
    const struct watched_block *block = &watching->own->blocks[index];
    struct watched_object object = {.address = word.address - layout_offset(block->layout),
                                    .born_ns = word.born_ns,
                                    .layout = block->layout};
    struct stack_lives *lives = lives_of(watching, word.longest_lived, &object.stack);
    uint64_t size, age = watching->now - block->since_ns;

    if (lives)
        lives->longest_ns = MAX(lives->longest_ns, word.longest_life_ns);

    enum block_fit fit = pymalloc_block_at(&watching->live.memory, object.address, &size);
    if (!word.writes)
        return fit != FIT_NONE && age < LONGEST_UNWRITTEN_NS;
    if (fit == FIT_NONE ||
        (fit == FIT_BLOCK && size < layout_offset(block->layout) + POOLED_STEP) ||
        word.alarm_ns == UINT64_MAX || age > LONGEST_WATCH_NS)
        return false;
    watching->watch->words[index].alarm_ns = word.cost_ns + WORD_ALLOWANCE_NS;
    lives = fit == FIT_BLOCK ? lives_of(watching, stack, &object.stack) : NULL;
    if (!lives) {
        bool is_quiet = word.writes == block->writes;

        watching->own->blocks[index].writes = word.writes;
        /* Something else has got the block, and keeps it. */
        if (!is_quiet)
            watching->own->blocks[index].written_ns = watching->now;
        return !is_quiet || watching->now - block->written_ns < LONGEST_QUIET_NS;
    }
    if (watching->now <
        word.born_ns + MAX(FIRST_STAY_NS >> MIN(lives->stayed, MOST_HALVINGS),
                           MIN(LIVES_PER_STAY * lives->longest_ns, LONGEST_WATCH_NS / 2)))
        return true;
    object.size = (uint16_t)size;
    keep_object(watching, &word, object, lives);
    return false;
}

static void note_dear_watch(struct watching *watching, int index)
{
    uint8_t *halvings = &watching->own->horizon_halvings[watching->own->blocks[index].size_class];

    *halvings += *halvings < MOST_HORIZON_HALVINGS;
}

static void disarm(struct watching *watching, int index)
{
    if (watching->watch->words[index].address)
        watchpoints_move(&watching->process->watchpoints.events[index], 0);
    watching->watch->words[index].address = 0;
}

/* Gives the address of a word to watch, or 0. */
static uint64_t choose_word(struct watching *watching, struct watched_block *chosen)
{
    const struct watch_aims *aims = &watching->own->aims;
    uint64_t *random = &watching->process->context->random;
    double weight = 0, rate = 0;
    unsigned size_class = 0;

    for (unsigned i = 0; i < POOLED_CLASSES * LAYOUT_COUNT; i++) {
        double own = aims->weights[i / LAYOUT_COUNT][i % LAYOUT_COUNT];

        weight += own;
        if (own > 0 && random_unit(random) * weight <= own) {
            size_class = i / LAYOUT_COUNT;
            chosen->layout = i % LAYOUT_COUNT;
        }
    }
    if (weight <= 0)
        return 0;
    for (unsigned i = 0; i < POOLED_CLASSES; i++)
        rate += aims->rates[i];

    double blocks = HORIZON_SECONDS * aims->rates[size_class] / (double)pooled_size_of(size_class);
    uint64_t ahead = (uint64_t)(random_unit(random) * fmax(blocks, FEWEST_AHEAD)) >>
                     watching->own->horizon_halvings[size_class];
    uint64_t block = pymalloc_block_ahead(&watching->live.memory, aims->roots, size_class, ahead,
                                          aims->rates[size_class] / rate);

    chosen->size_class = size_class;
    return block ? block + layout_offset(chosen->layout) : 0;
}

static void arm(struct watching *watching, int index)
{
    struct watched_word *word = &watching->watch->words[index];
    struct watched_block block = {.since_ns = watching->now};
    uint64_t address = choose_word(watching, &block), words[2] = {0};

    for (int i = 0; i < WATCHED_WORDS; i++)
        address = watching->watch->words[i].address == address ? 0 : address;
    if (!address) {
        disarm(watching, index);
        return;
    }
    /* Without an address first, so that a late write to the old word counts for neither. */
    __atomic_store_n(&word->address, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *word = (struct watched_word){.alarm_ns = WORD_ALLOWANCE_NS,
                                  .is_count = block.layout != LAYOUT_BUFFER};
    __atomic_store_n(&word->address, address, __ATOMIC_SEQ_CST);
    watching->own->blocks[index] = block;
    if (!watchpoints_move(&watching->process->watchpoints.events[index], address)) {
        disarm(watching, index);
        return;
    }
    watching->live.memory.read(&watching->live.memory, address, words, sizeof(words));
    if (word->is_primed)
        return;
    word->value = words[0];
    word->type = words[1];
    __atomic_store_n(&word->is_primed, true, __ATOMIC_SEQ_CST);
}

/* Adds what BPF cannot see to the process's cost, and returns the credit. */
static double account(struct watching *watching, double *earned_per_ns)
{
    struct traced_process *process = watching->process;
    struct program_watch *own = watching->own;
    struct object_watch *watch = watching->watch;
    const struct overhead *overhead = &process->overhead;
    double passed_ns = (double)(watching->now - own->accounted_ns);
    double unseen =
        fmax(overhead->switch_rate, 0) / NS_PER_S * TRAPS_PER_SWITCH * (double)watch->trap_ns;

    if (process->context->options.sampling.cpu == CPU_OFF)
        unseen += UNMEASURED_COPIES * overhead->load.running;

    uint64_t unseen_ns = watch->is_armed ? (uint64_t)(unseen * passed_ns) : 0;
    uint64_t cost_ns = watch->cost_ns - own->cost_ns;
    __atomic_add_fetch(&process->state->spent_ns, unseen_ns, __ATOMIC_RELAXED);
    *earned_per_ns =
        SHARE_OF_BUDGET * overhead->budget.share * fmax(overhead->load.capacity, LEAST_CAPACITY);
    own->credit_ns = fmin(own->credit_ns + *earned_per_ns * passed_ns, MOST_CREDIT_NS) -
                     (double)(cost_ns + unseen_ns);
    own->cost_ns += cost_ns;
    own->accounted_ns = watching->now;
    return own->credit_ns;
}

/* Returns when the next look is due. */
static uint64_t move_watchpoints(struct watching *watching)
{
    struct object_watch *watch = watching->watch;
    double earned_per_ns, credit_ns = account(watching, &earned_per_ns);
    bool is_armed = false;

    for (int i = 0; i < WATCHED_WORDS; i++) {
        bool stays = watch->words[i].address && look_at(watching, i) && credit_ns > -MOST_DEBT_NS;

        if (!stays && watch->words[i].address &&
            (watch->words[i].alarm_ns == UINT64_MAX || credit_ns <= -MOST_DEBT_NS))
            note_dear_watch(watching, i);
        if (!stays && credit_ns > 0)
            arm(watching, i);
        else if (!stays)
            disarm(watching, i);
        is_armed |= watch->words[i].address != 0;
    }
    watch->is_armed = is_armed;
    watch->alarm_ns = watch->cost_ns + (uint64_t)fmax(credit_ns + MOST_DEBT_NS, 1);
    return watching->now +
           MAX(LOOK_NS, is_armed ? 0 : (uint64_t)fmax(-credit_ns / earned_per_ns, 0));
}

static bool has_rung(const struct object_watch *watch)
{
    bool has = watch->alarm_ns == UINT64_MAX;

    for (int i = 0; i < WATCHED_WORDS; i++)
        has |= watch->words[i].address && watch->words[i].alarm_ns == UINT64_MAX;
    return has;
}

static bool attach(struct traced_process *process, struct program_watch *own, uint64_t now)
{
    int result = watchpoints_attach(process);

    own->due_ns = now + RETRY_NS;
    own->accounted_ns = own->accounted_ns ?: now;
    own->cost_ns = 0;
    if (!result || result == -EAGAIN || own->has_failed)
        return !result;
    own->has_failed = true;
    log_line("process %d gets no watchpoints, so its small Python objects have no stacks: %s",
             process->target.pid,
             result == -ENOSPC || result == -EBUSY ? "a debugger or another tool has them"
             : result == -ENOTSUP                  ? "this machine has none that trap after a write"
                                                   : strerror(-result));
    return false;
}

uint64_t object_watch_tick(struct traced_process *process, struct stacks *stacks)
{
    struct traced_program *program = program_of(process);
    struct program_watch *own = program ? program->watch : NULL;
    uint64_t now = clock_now_ns();

    if (!own || !own->aims.is_wanted || !program->runtimes.python.minor || process->state->paused) {
        watchpoints_detach(process);
        return UINT64_MAX;
    }
    if (watchpoints_of(process) && process->state->has_lost_watchpoints) {
        watchpoints_detach(process);
        own->due_ns = now + RETRY_NS;
    }
    if (now < own->due_ns && !(watchpoints_of(process) && has_rung(watchpoints_of(process))))
        return own->due_ns;
    if (!watchpoints_of(process) && !attach(process, own, now))
        return own->due_ns;

    const struct python *python = &program->runtimes.python;
    struct watching watching = {
        process, own,    watchpoints_of(process),
        stacks,  python, live_memory_of(process->target.thread, python->file),
        now};
    const struct object_watch *watch = watching.watch;
    /* New threads pay for the events even while none is set. */
    bool has_paid_unarmed = !watch->is_armed && watch->cost_ns != own->cost_ns;

    own->due_ns = move_watchpoints(&watching);
    if (has_paid_unarmed && !watch->is_armed)
        watchpoints_detach(process);
    live_memory_close(&watching.live);
    return own->due_ns;
}
