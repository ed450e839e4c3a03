#include "trace/kernel/site_list.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Bytes outside the file stay zero, as they are in its mapping. */
void site_list_add(struct site_list *sites, uint64_t offset, uint64_t semaphore, uint64_t cookie)
{
    struct link_site *site = array_add(&sites->list);
    uint64_t before = MIN(offset, SITE_BYTES_BEFORE);

    *site = (struct link_site){.offset = offset, .semaphore = semaphore, .cookie = cookie};
    (void)!pread(object_fd(sites->object), site->code.bytes + SITE_BYTES_BEFORE - before,
                 before + SITE_BYTES_FROM, (off_t)(offset - before));
}

/* Sites start to trap in this order. The hot ones thus trap for the shortest time, and the ends of
 * calls are in place before their entries. */
static int rank_of(const struct probe_site *site, bool is_hot)
{
    return 2 * is_hot + (site->cookie.role != ROLE_RETURN);
}

struct site_list site_list_of_plan(const struct probe_plan *plan, const __u64 *site_hits)
{
    struct site_list sites = {.object = plan->object};
    ARRAY(uint64_t) hits = {0}; /* a copy, since BPF goes on counting */

    array_each (site, &plan->sites)
        sites.hits += *array_add(&hits) = site_hits[site->offset % MIN_PAGE_SIZE];
    for (int rank = 0; rank < 4; rank++) {
        array_each (site, &plan->sites) {
            bool is_hot = site_is_hot(hits.items[site - plan->sites.items], sites.hits, site->hot);
            uint64_t cookie;

            if (rank_of(site, is_hot) != rank)
                continue;
            memcpy(&cookie, &site->cookie, sizeof(cookie));
            site_list_add(&sites, site->offset, 0, cookie);
            sites.hot += is_hot;
        }
    }
    array_free(&hits);
    return sites;
}

static bool is_end_of_any(const struct probe_site *end, const struct probe_plan *entries)
{
    array_each (entry, &entries->sites)
        if (!strcmp(entry->function, end->function))
            return true;
    return false;
}

/* An end that entry points share has the name of the hottest. The others' calls that end there are
 * missed with it. */
struct site_list site_list_of_aim(const struct probe_plan *plan, const __u64 *site_hits,
                                  struct omitted_entries omitted, unsigned *entries)
{
    struct probe_plan kept = {.object = plan->object}, busy = {0}, idle = {0};

    array_each (site, &plan->sites) {
        if (site->cookie.role == ROLE_FREE || site->cookie.role == ROLE_RETURN)
            continue;

        struct probe_site entry = *site;
        entry.cookie.entry = (*entries)++ % AIMED_ENTRIES;
        /* A call that ends where there is no probe is no loss here. */
        entry.cookie.flags &= ~PROBE_MAY_ESCAPE;
        if (omitted.busy >> entry.cookie.entry & 1)
            *array_add(&busy.sites) = entry;
        else if (omitted.idle >> entry.cookie.entry & 1 && !site_hits[site->offset % MIN_PAGE_SIZE])
            *array_add(&idle.sites) = entry;
        else
            *array_add(&kept.sites) = entry;
    }
    array_each (site, &plan->sites)
        if (site->cookie.role == ROLE_RETURN && !is_end_of_any(site, &busy) &&
            (site_hits[site->offset % MIN_PAGE_SIZE] || !is_end_of_any(site, &idle)))
            *array_add(&kept.sites) = *site;

    struct site_list sites = site_list_of_plan(&kept, site_hits);
    array_free(&kept.sites);
    array_free(&busy.sites);
    array_free(&idle.sites);
    return sites;
}
