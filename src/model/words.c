#include "model/words.h"
#include "model/catalog.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static double two_digits(double value, double (*rounding)(double))
{
    double step = fabs(value) < 10 ? 0.1 : pow(10, floor(log10(fabs(value))) - 1);

    /* Adding zero turns -0 into 0. */
    return rounding(value / step) * step + 0.0;
}

static struct words rough_bytes(double bytes, double (*rounding)(double))
{
    const char *unit = byte_unit_for(&bytes);

    bytes = two_digits(*unit == 'B' ? rounding(bytes) : bytes, rounding);
    return words_of("%.*f %s", *unit != 'B' && fabs(bytes) < 9.95, bytes, unit);
}

static struct words rough_number(double number, double (*rounding)(double))
{
    return words_number(whole_number(two_digits(rounding(number), rounding)));
}

struct words words_rough_bytes(double bytes)
{
    return rough_bytes(bytes, round);
}

struct words words_rough_number(double number)
{
    return rough_number(number, round);
}

struct words words_byte_range(struct range range)
{
    return words_of("%s to %s", rough_bytes(range.low, floor).text,
                    rough_bytes(range.high, ceil).text);
}

struct words words_number_range(struct range range)
{
    return words_of("%s to %s", rough_number(range.low, floor).text,
                    rough_number(range.high, ceil).text);
}

struct words words_share_range(double share, struct range range)
{
    int decimals = range.high < 0.05;
    double scale = decimals ? 10 : 1;

    return words_of("%.*f%% (%.*f%% to %.*f%%)", decimals, 100 * share, decimals,
                    floor(100 * scale * range.low) / scale, decimals,
                    ceil(100 * scale * range.high) / scale);
}

struct words words_quantity(struct quantity quantity, int64_t bytes)
{
    struct words range = words_byte_range(quantity_range_of(quantity, bytes));

    if (!quantity.samples)
        return words_bytes((double)bytes);
    if (quantity_is_vague(quantity))
        return range;
    if (quantity.variance <= 0 && quantity.above <= 0)
        return words_of("about %s", words_rough_bytes((double)bytes).text);
    return words_of("about %s (%s)", words_rough_bytes((double)bytes).text, range.text);
}

struct words words_weighed(enum metric metric, enum weight weight, double value, bool rough)
{
    if (weight == WEIGHT_BLOCKS)
        return words_count(whole_number(value), metrics[metric].noun);
    if (metrics[metric].is_time)
        return words_thread_time(value);
    return rough ? words_rough_bytes(value) : words_bytes(value);
}

struct words words_heap_modes(unsigned modes, const char *joint)
{
    struct words words = {""};

    for (int mode = 0; mode < HEAP_MODE_COUNT; mode++)
        if (modes & HEAP_MODE_BIT(mode))
            words = words_of("%s%s%s", words.text, *words.text ? joint : "", heap_mode_name(mode));
    return words;
}

struct words words_loss(int loss, uint64_t count)
{
    const char *meaning = loss_terms[loss].meaning;
    int what = (int)strcspn(meaning, ":");

    return words_of("%.*s (%s)%s", what, meaning, words_number((int64_t)count).text,
                    meaning + what);
}

struct words words_death(const struct deaths *deaths, size_t index)
{
    if (index >= deaths->count)
        return words_of("%s more died of a signal before these",
                        words_number((int64_t)deaths->earlier).text);

    const struct death *death = &deaths->items[index];
    return words_of("%s (pid %" PRId32 ") died of %s at %s", death->name, death->pid,
                    words_signal(death->signal).text, words_moment(death->time_ns).text);
}

size_t words_death_count(const struct deaths *deaths)
{
    return deaths->count + (deaths->earlier > 0);
}
