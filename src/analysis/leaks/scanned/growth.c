#include "analysis/leaks/scanned/growth.h"
#include "analysis/leaks/memory_trend.h"
#include "analysis/leaks/scanned/kinds.h"
#include "analysis/leaks/thresholds.h"

#include <math.h>

struct measuring {
    const struct growth_setting *setting;
    struct scan_list scans;
    struct scanned_growth *out;
};

struct growth_setting growth_setting_of(const struct aggregator *aggregator,
                                        const struct process_heap *heap)
{
    return (struct growth_setting){aggregator,
                                   &heap->scans,
                                   memory_trend(aggregator, heap),
                                   heap->memory,
                                   (double)heap->span.end_ns / NS_PER_S,
                                   heap->ended_in};
}

static struct scan_list scans_of(const struct growth_setting *setting, enum scan_depth depth)
{
    const struct scan_history *history = setting->history;
    struct scan_list scans = {.memory_grows = setting->memory.grows};

    array_each (reading, &history->readings) {
        if (reading->summary.depth != depth)
            continue;
        scans.base = scans.base ?: reading;
        if (reading != history->readings.items || !history->first_is_forgotten)
            scans.items[scans.count++] = reading;
    }
    return scans;
}

double growth_room(const struct growth_setting *setting, const struct scan_reading *last)
{
    const struct memory_use *then = &last->summary.memory;
    double gained = fmax(memory_resident(&setting->now) - memory_resident(then),
                         (double)setting->now.data - (double)then->data);

    return fmax(gained, 0) + (double)last->summary.parts[PART_FREE] + GROWTH_STEP;
}

/* A few scans cannot tell growth from noise, but the many readings of memory can. */
static bool is_borne_out(const struct measuring *measuring, const struct trend *trend)
{
    const struct trend *memory = &measuring->setting->memory;

    return measuring->scans.count > FEWEST_RISES ||
           (memory->grows && trend->rate >= (1 - MOST_OF_IT) * memory->rate);
}

/* A slow census counts blocks that are freed behind it as well as those that come ahead of it, and
 * takes those that come behind it for free memory or mappings. */
double growth_census_error(const struct scan_reading *reading)
{
    return CENSUS_ERROR * (double)reading->summary.census_gain;
}

static bool grows_notably(const struct measuring *measuring, const struct trend *trend)
{
    return trend->grows && trend->gain >= LEAST_GAIN &&
           trend->gain > growth_census_error(measuring->scans.items[trend->last]) &&
           is_borne_out(measuring, trend);
}

/* `gain` is that between the scans, from an amount of `base`. Its rate fills in the time before and
 * after them. */
static void add_place(struct measuring *measuring, struct growing_place place, double base)
{
    const struct growth_setting *setting = measuring->setting;
    const struct scan_reading *last = measuring->scans.items[place.trend.last];
    double before = measuring->scans.base->seconds - setting->history->readings.items->seconds +
                    setting->history->unscanned_seconds;

    if (!place.trend.began_late)
        place.gain += fmin(place.rate * before, base);
    if (place.trend.grows && place.trend.last + 1 == measuring->scans.count)
        place.gain +=
            fmin(place.rate * (setting->end_seconds - last->seconds), growth_room(setting, last));
    place.gain = fmax(place.gain, 1);
    *array_add(&measuring->out->places) = place;
}

/* The kind in the last whole scan that has most of a census's kind, or NULL. Traced blocks say best
 * which is meant, and lost ones are growth for certain if they make up half of `gain`. */
static const struct scanned_kind *find_like(const struct scan_reading *whole,
                                            const struct scanned_kind *counted, double gain)
{
    const struct scanned_kind *best = NULL;
    double best_traced = 0;

    array_each (kind, &whole->kinds) {
        struct witness_run witnesses = witnesses_at(whole, kind->key);
        double traced = 0;

        if (kind->label != counted->label && kind_block_size(kind) != kind_block_size(counted))
            continue;
        array_each (witness, &witnesses)
            traced += (double)witness->bytes;
        if (kind->root == ROOT_LOST && (double)kind->total.bytes < gain / 2)
            continue;
        if (traced > 0 && kind->root == ROOT_LOST)
            return kind;
        if (traced > best_traced ||
            (best_traced <= 0 && kind->total.bytes >= counted->total.bytes / 2)) {
            best = kind;
            best_traced = traced;
        }
    }
    return best;
}

static void add_kinds(struct measuring *measuring, const struct kind_set *set,
                      const struct trend *trend)
{
    struct kind_shares shares = kind_set_split(set, trend);
    const struct scan_reading *whole = measuring->out->whole;
    const struct scan_history *history = measuring->setting->history;
    double began = trend && trend->began_late
                       ? trend->since
                       : history->readings.items->seconds - history->unscanned_seconds;

    array_each (share, &shares.list) {
        uint64_t key = share->kind->key;
        const struct scanned_kind *like =
            whole == measuring->out->last ? share->kind
            : whole ? find_like(whole, share->kind, share->rate * (whole->seconds - began))
                    : NULL;
        enum cause cause = !like                     ? CAUSE_UNKNOWN
                           : like->root == ROOT_LOST ? CAUSE_LOST
                                                     : CAUSE_RETAINED;

        add_place(measuring,
                  (struct growing_place){key, share->kind, like, share->peers, cause, share->trend,
                                         !share->is_clear, share->rate, share->gain, false},
                  share->base);
    }
    array_free(&shares.list);
}

static double rate_from(const struct scanned_growth *growth, size_t first)
{
    double rate = 0;

    for (size_t i = first; i < growth->places.count; i++)
        rate += growth->places.items[i].rate;
    return rate;
}

/* Lost blocks stay lost, so a leak that has paused is one all the same. */
static void find_lost(struct measuring *measuring)
{
    struct kind_set set = kind_set_of(&measuring->scans, SET_OF_ROOT, ROOT_LOST);
    struct trend trend = kind_set_trend(&set);
    const struct scan_summary *last = &measuring->out->last->summary;
    bool is_much =
        trend.gain >= LEAST_GAIN ||
        last->lost.blocks >= measuring->scans.items[0]->summary.lost.blocks + FEWEST_SEEN;

    if (trend.grew && is_much && (trend.grows || trend.rises >= FEWEST_RISES) &&
        is_borne_out(measuring, &trend))
        add_kinds(measuring, &set, &trend);
}

/* What one holder gains and another loses has only moved. */
static void find_held(struct measuring *measuring)
{
    struct kind_set all = kind_set_of(&measuring->scans, SET_OF_HELD, 0);
    struct trend whole = kind_set_trend(&all);
    const struct scan_reading *last = measuring->out->last;
    size_t first = measuring->out->places.count;

    array_each (kind, &last->kinds) {
        if (kind->root == ROOT_LOST || (kind != last->kinds.items && kind[-1].root == kind->root))
            continue;

        struct kind_set set = kind_set_of(&measuring->scans, SET_OF_ROOT, kind->root);
        struct trend trend = kind_set_trend(&set);
        if (grows_notably(measuring, &trend))
            add_kinds(measuring, &set, &trend);
        else if ((trend.fall > 0 || (trend.grew && !trend.grows)) &&
                 measuring->scans.count > FEWEST_SEEN)
            add_kinds(measuring, &set, NULL);
    }

    double seconds = last->seconds - measuring->scans.items[whole.first]->seconds;
    if (fmax(whole.rate, whole.range.high) < rate_from(measuring->out, first) / 2)
        measuring->out->places.count = first;
    measuring->out->least_rate =
        fmax(fmax(2 * whole.fall, LEAST_GAIN), kind_set_chance(&all, &whole)) / seconds;
}

/* Holders can change from scan to scan, or be too many for any one to grow much. A census has none.
 */
static void find_by_label(struct measuring *measuring)
{
    struct kind_set set = kind_set_of(&measuring->scans, SET_OF_ALL, 0);
    struct trend trend = kind_set_trend(&set);

    measuring->out->blocks_rate = trend.rate;
    if (!grows_notably(measuring, &trend) || rate_from(measuring->out, 0) >= trend.rate / 2)
        return;
    measuring->out->places.count = 0;
    add_kinds(measuring, &set, &trend);
}

/* Lost blocks can have leftover pointers to each other, and then one stale pointer holds many. It
 * is another in each scan, and blocks like them are being lost all the while. */
static void find_held_by_chance(struct measuring *measuring)
{
    const struct catalog *catalog = measuring->setting->aggregator->catalog;
    struct table losing = TABLE_OF(bool);

    array_each (place, &measuring->out->places)
        if (place->cause == CAUSE_LOST)
            table_put(&losing, place->peers);
    array_each (place, &measuring->out->places) {
        if (place->cause != CAUSE_RETAINED || !table_find(&losing, place->peers))
            continue;

        struct kind_set set = kind_set_of(&measuring->scans, SET_OF_ROOT, place->kind->root);
        struct trend trend = kind_set_peers_trend(&set, place->peers);
        if (catalog_holder_may_be_stale(catalog, catalog_stack(catalog, place->kind->holder)) ||
            trend.fall >= trend.gain / 2)
            place->cause = CAUSE_LOST;
    }
    table_free(&losing);
}

static struct trend part_trend(const struct measuring *measuring, enum memory_part part)
{
    struct time_series series = {0};

    array_each (reading, &measuring->scans)
        series_add(&series, (struct point){.seconds = (*reading)->seconds,
                                           .amount = (double)(*reading)->summary.parts[part]});
    return trend_of(&series);
}

static void find_parts(struct measuring *measuring)
{
    static const enum memory_part mapped[] = {PART_STACKS, PART_MAPPINGS, PART_FILES};
    const struct trend *memory = &measuring->setting->memory;
    struct trend unused = part_trend(measuring, PART_FREE);

    if (grows_notably(measuring, &unused) && unused.gain >= GROWTH_STEP && memory->grows)
        measuring->out->free_rate = fmin(unused.rate, memory->rate);
    if (measuring->out->places.count)
        measuring->out->metadata_rate = fmax(part_trend(measuring, PART_METADATA).rate, 0);
    for (size_t i = 0; i < COUNT_OF(mapped); i++) {
        struct trend trend = part_trend(measuring, mapped[i]);
        double gain = (double)measuring->scans.items[trend.last]->summary.parts[mapped[i]] -
                      (double)measuring->scans.base->summary.parts[mapped[i]];

        if (grows_notably(measuring, &trend) && (memory->grew || mapped[i] == PART_FILES))
            add_place(measuring,
                      (struct growing_place){.place = mapped[i],
                                             .cause = CAUSE_MAPPINGS,
                                             .trend = trend,
                                             .rate = trend.rate,
                                             .gain = gain},
                      (double)measuring->scans.base->summary.parts[mapped[i]]);
    }
}

static double part_gain(const struct scan_reading *from, const struct scan_reading *to,
                        enum memory_part part)
{
    return fmax((double)to->summary.parts[part] - (double)from->summary.parts[part], 0);
}

/* A collector takes new memory in steps, which a few scans catch or miss. So a part gets its share
 * of the rate that the many readings of all memory give. A heap that shrinks can hide the growth of
 * another part from those. */
static void find_jvm_parts(struct measuring *measuring)
{
    const struct trend *memory = &measuring->setting->memory;
    struct scanned_growth *out = measuring->out;
    double all = memory_resident(&out->last->summary.memory) -
                 memory_resident(&out->earlier->summary.memory);

    for (enum memory_part part = PART_JAVA_HEAP; part < MEMORY_PART_COUNT; part++) {
        double gain = part_gain(out->earlier, out->last, part);
        struct trend own = part_trend(measuring, part);

        out->jvm_gains[part] = part_gain(out->first, out->last, part);
        if (gain >= LEAST_GAIN && memory->grows)
            out->jvm_rates[part] = memory->rate * gain / fmax(all, gain);
        else if (grows_notably(measuring, &own) && own.gain >= JVM_UPKEEP_BYTES)
            out->jvm_rates[part] = own.rate;
    }
}

/* Returns the last scan if it and maybe others are left out, or NULL. */
static const struct scan_reading *leave_out_clean_up(struct scan_list *scans, bool has_ended)
{
    struct time_series series = {.has_ended = has_ended};

    array_each (reading, scans)
        series_add(&series, (struct point){.seconds = (*reading)->seconds,
                                           .amount = (double)(*reading)->summary.in_use.bytes});

    size_t last = scans->count ? series_last_before_clean_up(&series) : 0;
    if (last + 1 >= scans->count)
        return NULL;

    const struct scan_reading *final = scans->items[scans->count - 1];
    scans->count = last + 1;
    return final;
}

/* One slow census after quick ones would only blur what those have shown. */
static void leave_out_slow_census(struct scan_list *scans)
{
    if (scans->count <= FEWEST_RISES)
        return;

    const struct scan_summary *last = &scans->items[scans->count - 1]->summary;
    double gain =
        memory_resident(&last->memory) - memory_resident(&scans->items[0]->summary.memory);

    scans->count -= (double)last->census_gain > fmax(NOTABLE_SHARE * gain, LEAST_GAIN) &&
                    last->census_gain > 2 * scans->items[scans->count - 2]->summary.census_gain;
}

/* A place was freed if most of what its label had gained is gone from the final scan. */
static void find_freed(struct scanned_growth *growth, const struct scan_reading *final)
{
    struct table left = TABLE_OF(double); /* above the middle between the first and the last */
    const struct scan_reading *readings[] = {final, growth->first, growth->last};

    for (size_t i = 0; i < COUNT_OF(readings); i++)
        array_each (kind, &readings[i]->kinds)
            *(double *)table_put(&left, kind->label) += (i ? -0.5 : 1) * (double)kind->total.bytes;
    array_each (place, &growth->places)
        place->was_freed =
            place->cause == CAUSE_RETAINED && *(double *)table_put(&left, place->kind->label) < 0;
    table_free(&left);
}

static bool has_two_after(const struct scan_list *scans, const struct scan_list *others)
{
    return scans->count > 1 &&
           (!others->count || scans->items[scans->count - 2] > others->items[others->count - 1]);
}

/* The two depths label blocks differently, so only scans of one are compared. */
static bool goes_by_holder(const struct scan_list *whole, const struct scan_list *censuses)
{
    return has_two_after(whole, censuses) ||
           (whole->count > FEWEST_RISES && censuses->count <= FEWEST_RISES) ||
           (whole->count >= censuses->count && !has_two_after(censuses, whole));
}

void growth_measure(const struct growth_setting *setting, struct scanned_growth *out)
{
    struct scan_list whole = scans_of(setting, SCAN_WHOLE),
                     censuses = scans_of(setting, SCAN_CENSUS);
    bool by_holder = goes_by_holder(&whole, &censuses);
    struct measuring measuring = {setting, by_holder ? whole : censuses, out};
    struct scan_list *scans = &measuring.scans;

    const struct scan_reading *final = leave_out_clean_up(scans, setting->has_ended);
    leave_out_slow_census(scans);
    *out = (struct scanned_growth){.last = scans->count ? scans->items[scans->count - 1] : NULL};
    out->aggregator = setting->aggregator;
    out->first = scans->base;
    out->whole = by_holder ? out->last : whole.count ? whole.items[whole.count - 1] : NULL;
    if (scans->count < 2)
        return;
    out->is_measured = true;
    out->earlier = scans->items[part_trend(&measuring, PART_IN_USE).first];
    out->least_rate = LEAST_GAIN / (out->last->seconds - out->earlier->seconds);
    if (by_holder) {
        find_lost(&measuring);
        find_held(&measuring);
    }
    find_by_label(&measuring);
    if (by_holder)
        find_held_by_chance(&measuring);
    if (final)
        find_freed(out, final);
    find_parts(&measuring);
    find_jvm_parts(&measuring);
}

void growth_free(struct scanned_growth *growth)
{
    array_free(&growth->places);
}
