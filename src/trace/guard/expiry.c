#include "trace/guard/expiry.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A probe expires when it has been unused for this long, or for the second if its process lives. */
#define AFTER_EXIT_NS NS_PER_S
#define UNUSED_NS (60 * NS_PER_S)
/* Probes that stay can turn costly at any time, so a deletion waits this long for them to go. */
#define BESIDE_STAYING_NS (5 * NS_PER_S)
#define SEARCH_PERIOD_NS NS_PER_S
#define RETRY_NS (20 * NS_PER_MS)
/* With more expired probes than this, requests wait for a whole batch of deletions, unless heap
 * probes are in that could turn costly meanwhile. */
#define BACKLOG 256
#define BATCH 64
/* Another memtrace may be stopped, or may always have a window open. */
#define LONGEST_CLOSE_NS (250 * NS_PER_MS)
#define LONGEST_YIELD_NS (5 * NS_PER_S)
#define FLAG_STEP_US 2000

void expiry_init(struct expiry *expiry, struct kept_probes *kept, const __u64 *site_hits)
{
    *expiry = (struct expiry){
        .kept = kept, .site_hits = site_hits, .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
}

/* While a probe is kept, the kernel takes a debugger's breakpoint on that instruction for ours. */
void expiry_note_debugger(struct expiry *expiry, uint32_t slot)
{
    __atomic_store_n(&expiry->is_debugged[slot], true, __ATOMIC_SEQ_CST);
    eventfd_write(expiry->wake_fd, 1);
}

/* Returns how long it has waited. */
static uint64_t await_flag(const struct tracefs *tracefs, enum tracefs_flag flag, uint64_t most_ns)
{
    uint64_t began = clock_now_ns(), waited = 0;

    for (; waited < most_ns && tracefs_others_have_flag(tracefs, flag);
         waited = clock_now_ns() - began)
        usleep(FLAG_STEP_US);
    return waited < most_ns ? waited : most_ns;
}

void expiry_hold_off(struct expiry *expiry)
{
    tracefs_set_flag(&expiry->kept->tracefs, TRACEFS_URGENT, true);
    await_flag(&expiry->kept->tracefs, TRACEFS_SLOW_CLOSE, LONGEST_CLOSE_NS);
}

/* Each side sets its flag before it looks at the other's, so at most one goes ahead. */
static bool take_turn(const struct tracefs *tracefs)
{
    tracefs_set_flag(tracefs, TRACEFS_SLOW_CLOSE, true);
    if (!tracefs_others_have_flag(tracefs, TRACEFS_URGENT))
        return true;
    tracefs_set_flag(tracefs, TRACEFS_SLOW_CLOSE, false);
    return false;
}

static struct kept_probe *probe_at(const struct expiry *expiry, size_t slot)
{
    return *(struct kept_probe **)table_value(&expiry->kept->by_name, slot);
}

static void take_debuggers(struct expiry *expiry)
{
    eventfd_t count;

    if (eventfd_read(expiry->wake_fd, &count))
        return;
    for (uint32_t process = 0; process < MAX_PROCESSES; process++) {
        if (!__atomic_exchange_n(&expiry->is_debugged[process], false, __ATOMIC_SEQ_CST))
            continue;
        table_each (slot, &expiry->kept->by_name)
            probe_at(expiry, slot)->is_in_debuggers_way |= probe_at(expiry, slot)->slot == process;
    }
    expiry->search_ns = 0;
}

/* `exits` remembers which threads have exited. */
static uint64_t lifetime_ns(const struct kept_probe *probe, uint64_t now, struct table *exits)
{
    if (probe->is_in_debuggers_way)
        return 0;
    if (now - probe->closed_ns < AFTER_EXIT_NS)
        return UNUSED_NS;

    bool *has_exited = table_find(exits, (uint64_t)probe->thread);
    if (!has_exited) {
        has_exited = table_put(exits, (uint64_t)probe->thread);
        *has_exited = thread_has_exited(probe->thread);
    }
    return *has_exited ? AFTER_EXIT_NS : UNUSED_NS;
}

static int by_urgency(const void *left, const void *right)
{
    const struct expired_probe *a = left, *b = right;

    if (a->urgency != b->urgency)
        return a->urgency > b->urgency ? 1 : -1;
    return (a->expired_ns < b->expired_ns) - (a->expired_ns > b->expired_ns);
}

/* The functions that are called most are those in which a debugger is most likely to stop. */
static uint64_t urgency_of(const struct expiry *expiry, const struct kept_probe *probe)
{
    return probe->is_in_debuggers_way ? 1 + expiry->site_hits[probe->offset % MIN_PAGE_SIZE] : 0;
}

/* No close may be under way. */
static void search(struct expiry *expiry)
{
    struct table exits = TABLE_OF(bool);
    uint64_t now = clock_now_ns();

    expiry->expired.count = 0;
    table_each (slot, &expiry->kept->by_name) {
        struct kept_probe *probe = probe_at(expiry, slot);
        uint64_t end =
            probe->uses ? UINT64_MAX : probe->closed_ns + lifetime_ns(probe, now, &exits);

        if (end <= now)
            *array_add(&expiry->expired) =
                (struct expired_probe){probe, probe->closed_ns, end, urgency_of(expiry, probe)};
    }
    if (expiry->expired.count)
        qsort(expiry->expired.items, expiry->expired.count, sizeof(struct expired_probe),
              by_urgency);
    table_free(&exits);
    expiry->search_ns = now + SEARCH_PERIOD_NS;
}

/* Passes over those that have been used since the search. */
static const struct expired_probe *next_expired(struct expiry *expiry)
{
    for (; expiry->expired.count; expiry->expired.count--) {
        const struct expired_probe *next = &expiry->expired.items[expiry->expired.count - 1];

        if (!__atomic_load_n(&next->probe->uses, __ATOMIC_SEQ_CST) &&
            next->probe->closed_ns == next->closed_ns)
            return next;
    }
    return NULL;
}

bool expiry_begin_deletion(struct expiry *expiry, enum heap_probes held)
{
    struct kept_probes *kept = expiry->kept;
    uint64_t now = clock_now_ns();

    take_debuggers(expiry);
    expiry->due_ns = now + (held == HEAP_PROBES_WINDOW ? SEARCH_PERIOD_NS : RETRY_NS);
    if (held == HEAP_PROBES_WINDOW || (now < expiry->search_ns && !expiry->expired.count &&
                                       __atomic_load_n(&kept->closing, __ATOMIC_SEQ_CST)))
        return false;
    kept_probes_await_closes(kept);
    tracefs_set_flag(&kept->tracefs, TRACEFS_URGENT, false);
    if (now >= expiry->search_ns)
        search(expiry);

    const struct expired_probe *next = next_expired(expiry);
    if (next && (next->urgency || expiry->expired.count > BACKLOG)) {
        tracefs_set_flag(&kept->tracefs, TRACEFS_SLOW_CLOSE, true);
        return true;
    }
    if (next && (held == HEAP_PROBES_NONE || now >= next->expired_ns + BESIDE_STAYING_NS))
        return take_turn(&kept->tracefs);
    expiry->due_ns = expiry->search_ns;
    return false;
}

void expiry_delete(struct expiry *expiry, enum heap_probes held)
{
    bool catches_up = held == HEAP_PROBES_NONE && expiry->expired.count > BACKLOG;

    for (int left = catches_up ? BATCH : 1; left && next_expired(expiry); left--)
        kept_probes_delete(expiry->kept, expiry->expired.items[--expiry->expired.count].probe);
    tracefs_set_flag(&expiry->kept->tracefs, TRACEFS_SLOW_CLOSE, false);
    expiry->due_ns = 0;
}

/* One at a time, since the kernel would have another tracer wait behind all that had begun. */
void expiry_delete_all(struct expiry *expiry)
{
    struct kept_probes *kept = expiry->kept;
    uint64_t yield_ns = LONGEST_YIELD_NS;

    tracefs_set_flag(&kept->tracefs, TRACEFS_URGENT, false);
    while (kept->by_name.count) {
        while (yield_ns && !take_turn(&kept->tracefs))
            yield_ns -= await_flag(&kept->tracefs, TRACEFS_URGENT, yield_ns);
        kept_probes_delete(kept, probe_at(expiry, table_next(&kept->by_name, 0)));
    }
    tracefs_close(&kept->tracefs);
}
