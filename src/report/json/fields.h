/* The fields that several parts of the JSON formats share. What is not known is null. */
#pragma once

#include "analysis/notices.h"
#include "report/json/writer.h"

/* `value` is one of the quantity's figures. An estimate gets its range under the same key. */
void json_put_figure(struct json *json, const char *key, struct quantity quantity, int64_t value,
                     bool known);
/* `keys` name the blocks, the requested bytes and the actual bytes. */
void json_put_quantity(struct json *json, const char *const keys[3], struct quantity quantity,
                       bool known);
void json_put_amount(struct json *json, enum metric metric, struct quantity amount);
void json_put_process(struct json *json, const struct process_definition *process);
void json_put_frames(struct json *json, const char *key, const struct catalog *catalog,
                     const struct calls *calls);
void json_put_heap_modes(struct json *json, unsigned modes);
void json_put_losses(struct json *json, const uint64_t losses[LOSS_COUNT]);
/* It frees them. */
void json_put_notices(struct json *json, struct notices *notices);
