#include "base/units.h"

#include "base/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

struct words words_of(const char *format, ...)
{
    struct words words;

    FORMAT_INTO(words.text, format);
    return words;
}

const char *byte_unit_for(double *bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;

    for (; fabs(*bytes) >= 1023.5 && unit + 1 < COUNT_OF(units); unit++)
        *bytes /= 1024;
    return units[unit];
}

struct words words_bytes(double bytes)
{
    const char *unit = byte_unit_for(&bytes);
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

struct words words_rough_seconds(double seconds)
{
    double unit = seconds < 120 ? 1 : seconds < 7200 ? 60 : 3600;
    double value = seconds / unit;

    return words_of("%.*f%c", value < 9.95, value, unit < 60 ? 's' : unit < 3600 ? 'm' : 'h');
}

struct words words_signal(int32_t signal)
{
    const char *name = sigabbrev_np(signal);

    return name ? words_of("SIG%s", name) : words_of("signal %" PRId32, signal);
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
