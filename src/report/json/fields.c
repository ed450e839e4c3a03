#include "report/json/fields.h"

#include <math.h>

void set_number(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, json_integer((json_int_t)value));
}

void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, text ? json_string(text) : json_null());
}

void set_flag(json_t *object, const char *key, bool flag)
{
    json_object_set_new(object, key, json_boolean(flag));
}

json_t *add_object(json_t *parent, const char *key)
{
    json_t *object = json_object();

    json_object_set_new(parent, key, object);
    return object;
}

void set_known(json_t *object, const char *key, uint64_t value, bool known)
{
    json_object_set_new(object, key, known ? json_integer((json_int_t)value) : json_null());
}

/* NAN gives null. */
void set_real(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, isfinite(value) ? json_real(value) : json_null());
}

void set_range(json_t *object, const char *key, struct range range)
{
    json_t *bounds = add_object(object, key);

    set_number(bounds, "low", whole_number(floor(range.low)));
    set_number(bounds, "high", whole_number(ceil(range.high)));
}

void set_real_range(json_t *object, const char *key, struct range range)
{
    json_t *bounds = add_object(object, key);

    set_real(bounds, "low", range.low);
    set_real(bounds, "high", range.high);
}

/* An estimate gets its range under the same key in the object's `ranges`. */
void set_figure(json_t *object, const char *key, struct quantity quantity, int64_t value)
{
    json_t *ranges = json_object_get(object, "ranges");

    set_number(object, key, value);
    if (quantity.samples)
        set_range(ranges ? ranges : add_object(object, "ranges"), key,
                  quantity_range_of(quantity, value));
}

/* `keys` name the blocks, the requested bytes and the actual bytes. */
void set_quantity(json_t *object, const char *const keys[3], struct quantity quantity, bool known)
{
    const int64_t values[] = {quantity.blocks, quantity.requested, quantity.actual};

    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (known)
            set_figure(object, keys[i], quantity, values[i]);
        else
            set_known(object, keys[i], 0, false);
}
