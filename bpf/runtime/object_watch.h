/* What happens at each write to a watched word of a Python process, and what else the watch costs.
 */
#pragma once

#include "bpf/heap/growth.h"
#include "bpf/overhead.h"
#include "bpf/sample/sample.h"

static __always_inline struct object_watch *watch_of(const struct process_state *process)
{
    __u64 index = process->object_watch - 1ULL;

    barrier_var(index);
    return index < WATCHED_PROCESSES ? &control.object_watches[index] : NULL;
}

/* `word` may be NULL. */
static __always_inline void account_watch(__u32 slot, const struct process_state *process,
                                          struct object_watch *watch, struct watched_word *word,
                                          __u64 cost)
{
    bool rings = reaches(&watch->alarm_ns, __sync_fetch_and_add(&watch->cost_ns, cost) + cost);

    if (word) {
        word->cost_ns += cost;
        rings |= reaches(&word->alarm_ns, word->cost_ns);
    }
    if (rings)
        send_alarm(slot, process);
    add_overhead(slot, cost);
}

/* Returns whether something was born there. */
__noinline int note_write(struct watched_word *word, __u64 now)
{
    __u64 words[2] = {};

    if (!word)
        return false;
    bpf_probe_read_user(words, sizeof(words), (void *)word->address);

    bool is_primed = LOAD_ACQUIRE(word->is_primed, &(__u64){0});
    enum word_change change = is_primed ? word_change_of(word, words[0], words[1]) : WORD_SAME;
    if (change != WORD_SAME && word->stack && now - word->born_ns > word->longest_life_ns) {
        word->longest_life_ns = now - word->born_ns;
        word->longest_lived = word->stack;
    }
    if (change != WORD_SAME)
        word->stack = 0;
    word->value = words[0];
    word->type = words[1];
    word->is_primed = true;
    word->writes++;
    return change == WORD_BORN;
}

static __always_inline void on_watched_write(__u64 address)
{
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);
    struct object_watch *watch = process ? watch_of(process) : NULL;
    if (!watch)
        return;

    __u64 began = bpf_ktime_get_ns(), index = WATCHED_WORDS;
    for (__u64 i = 0; i < WATCHED_WORDS; i++)
        index = watch->words[i].address == address ? i : index;
    barrier_var(index);
    if (index >= WATCHED_WORDS)
        return;

    struct watched_word *word = &watch->words[index];
    struct scratch *scratch = note_write(word, began) ? scratch_claim(slot, process) : NULL;
    if (scratch) {
        load_user_position(scratch);
        identify_stack(scratch, heap_stack_flags(false));
        word->born_ns = began;
        STORE_RELEASE(word->stack, scratch->paused ? 0 : scratch->stack.id);
        scratch_release(scratch);
    }
    account_watch(slot, process, watch, word, watch->trap_ns + bpf_ktime_get_ns() - began);
}

/* While any watchpoint is set, some CPUs run their string instructions at a tenth of the speed. So
 * a CPU sample that falls on one counts as a cost of the watch. */
__noinline int account_slow_copy(__u32 slot, __u64 instruction)
{
    struct process_state *process = process_at(slot);
    struct object_watch *watch = process ? watch_of(process) : NULL;

    if (watch && watch->is_armed && is_string_instruction_at(instruction))
        account_watch(slot, process, watch, NULL, settings.cpu_period_ns);
    return 0;
}

/* A new thread inherits the events and closes them again, which was measured to cost so many traps.
 */
#define TRAPS_PER_THREAD 5
#define TRAPS_PER_ARMED_THREAD 11

__noinline int account_new_thread(__u32 slot)
{
    struct process_state *process = process_at(slot);
    struct object_watch *watch = process ? watch_of(process) : NULL;

    if (watch)
        account_watch(slot, process, watch, NULL,
                      watch->trap_ns *
                          (watch->is_armed ? TRAPS_PER_ARMED_THREAD : TRAPS_PER_THREAD));
    return 0;
}
