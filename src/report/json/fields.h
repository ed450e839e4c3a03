/* Sets the fields of JSON objects. What is not known is null. */
#pragma once

#include "model/quantity.h"

#include <jansson.h>

void set_number(json_t *object, const char *key, uint64_t value);
void set_text(json_t *object, const char *key, const char *text);
void set_flag(json_t *object, const char *key, bool flag);
json_t *add_object(json_t *parent, const char *key);
void set_known(json_t *object, const char *key, uint64_t value, bool known);
void set_real(json_t *object, const char *key, double value);
void set_range(json_t *object, const char *key, struct range range);
void set_real_range(json_t *object, const char *key, struct range range);
void set_figure(json_t *object, const char *key, struct quantity quantity, int64_t value);
void set_quantity(json_t *object, const char *const keys[3], struct quantity quantity, bool known);
