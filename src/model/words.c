#include "model/words.h"
#include "model/catalog.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

PRINTF_LIKE(1, 2) static struct words words_of(const char *format, ...)
{
    struct words words;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(words.text, sizeof(words.text), format, arguments);
    va_end(arguments);
    return words;
}

/* Scales `bytes` to the unit that it gives. */
static const char *unit_for(double *bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;

    for (; fabs(*bytes) >= 1023.5 && unit + 1 < COUNT_OF(units); unit++)
        *bytes /= 1024;
    return units[unit];
}

struct words words_bytes(double bytes)
{
    const char *unit = unit_for(&bytes);
    int decimals = *unit != 'B' ? (fabs(bytes) < 99.95) + (fabs(bytes) < 9.995) : 0;

    return words_of("%.*f %s", decimals, bytes, unit);
}

struct words words_change(double bytes)
{
    return words_of("%s%s", bytes < 0 ? "" : "+", words_bytes(bytes).text);
}

struct words words_number(int64_t number)
{
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRId64, number);
    struct words words = {0};
    char *out = words.text;

    for (int i = 0; i < length; i++) {
        if (i > (number < 0) && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return words;
}

struct words words_count(int64_t number, const char *noun)
{
    return words_of("%s %s%s", words_number(number).text, noun, number == 1 ? "" : "s");
}

struct words words_duration(uint64_t ns)
{
    uint64_t seconds = ns / NS_PER_S;

    if (seconds < 60)
        return words_of("%.*fs", seconds < 10 ? 2 : 1, (double)ns / NS_PER_S);
    if (seconds < 3600)
        return words_of("%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
    return words_of("%" PRIu64 "h%02" PRIu64 "m%02" PRIu64 "s", seconds / 3600, seconds / 60 % 60,
                    seconds % 60);
}

struct words words_moment(uint64_t ns)
{
    return words_of("%.3fs", (double)ns / NS_PER_S);
}

struct words words_thread_time(double ns)
{
    const char *unit = ns < 999.5e3 ? "us" : ns < 999.5e6 ? "ms" : "s";
    double value = ns / (*unit == 'u' ? 1e3 : *unit == 'm' ? 1e6 : 1e9);

    return words_of("%.*f %s", ns ? (value < 99.95) + (value < 9.995) : 0, value, ns ? unit : "s");
}

struct words words_share(double part, double whole)
{
    if (part >= whole || part <= 0)
        return words_of(part > 0 ? "100%%" : "0%%");

    double percent = 100 * part / whole;
    if (percent < 0.1)
        return words_of("<0.1%%");
    return percent > 99.9 ? words_of(">99.9%%") : words_of("%.1f%%", percent);
}

static double two_digits(double value, double (*rounding)(double))
{
    double step = fabs(value) < 10 ? 0.1 : pow(10, floor(log10(fabs(value))) - 1);

    /* Adding zero turns -0 into 0. */
    return rounding(value / step) * step + 0.0;
}

static struct words rough_bytes(double bytes, double (*rounding)(double))
{
    const char *unit = unit_for(&bytes);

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

struct words words_rough_seconds(double seconds)
{
    double unit = seconds < 120 ? 1 : seconds < 7200 ? 60 : 3600;
    double value = seconds / unit;

    return words_of("%.*f%c", value < 9.95, value, unit < 60 ? 's' : unit < 3600 ? 'm' : 'h');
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

struct words words_loss(int loss, uint64_t count)
{
    const char *meaning = loss_terms[loss].meaning;
    int what = (int)strcspn(meaning, ":");

    return words_of("%.*s (%s)%s", what, meaning, words_number((int64_t)count).text,
                    meaning + what);
}

struct words words_signal(int32_t signal)
{
    const char *name = sigabbrev_np(signal);

    return name ? words_of("SIG%s", name) : words_of("signal %" PRId32, signal);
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

struct words words_time(uint64_t unix_ns, bool with_date)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_S);
    struct words words = {0};
    struct tm local;

    if (localtime_r(&seconds, &local))
        strftime(words.text, sizeof(words.text), with_date ? "%F %T %Z" : "%T", &local);
    return words;
}
