#include "store/codec.h"
#include "base/cursor.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The square of the most bytes that a count can hold. */
#define LARGEST_VARIANCE 0x1p128

/* Bit numbers in a section's field mask. Recordings store them. */
enum field {
    FIELD_AGE,
    FIELD_SPAN,
    FIELD_BLOCKS,
    FIELD_REQUESTED,
    FIELD_SLACK,
    FIELD_SAMPLES,
    FIELD_BELOW,
    FIELD_ABOVE,
    FIELD_VARIANCE,
    FIELD_EVIDENCE,
    FIELD_ORIGIN,
    FIELD_COUNT
};

/* The bits of a sum's first varint. Recordings store them. */
enum {
    SUM_LOST = 1,
    SUM_CERTAIN = 2,
    SUM_INFERRED = 4,
    SUM_HAS_HOLDER = 8,
    SUM_HAS_ORIGIN = 16,
    SUM_ONE_SIZE = 32, /* the bytes are given for each block */
    SUM_PARTLY_ABSENT = 64,
    SUM_ALL_FLAGS = 127
};

/* Likewise of a witness. */
enum {
    WITNESS_LOST = 1,
    WITNESS_HAS_HOLDER = 2,
    WITNESS_KIND_SHIFT = 2,
    WITNESS_KIND_MASK = 3,
    WITNESS_PART_SHIFT = 4
};
_Static_assert(WITNESS_KIND_COUNT == WITNESS_KIND_MASK + 1, "each value of the bits is a kind");

static void put(struct blob *blob, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *array_add(&blob->bytes) = (unsigned char)(value | 0x80);
    *array_add(&blob->bytes) = (unsigned char)value;
}

static uint64_t zigzag(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

static uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

/* Reversing the bytes puts a round number's zeroes where a varint leaves them out. */
static uint64_t bits_of(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof(bits));
    return __builtin_bswap64(bits);
}

static double double_of(uint64_t bits)
{
    double value;

    bits = __builtin_bswap64(bits);
    memcpy(&value, &bits, sizeof(value));
    return value;
}

static void fields_of(const struct count *count, uint32_t epoch, uint64_t fields[FIELD_COUNT])
{
    bool aged = metrics[count->metric].has_births;
    /* An activity's value is stored in place of the requested bytes, with no slack. */
    int64_t requested =
        metrics[count->metric].is_activity ? count->amount.value : count->amount.requested;
    uint32_t last = aged && count->born_last < epoch ? count->born_last : epoch;
    uint32_t first = aged && count->born_first < last ? count->born_first : last;

    fields[FIELD_AGE] = epoch - last;
    fields[FIELD_SPAN] = last - first;
    fields[FIELD_BLOCKS] = zigzag((uint64_t)count->amount.blocks);
    fields[FIELD_REQUESTED] = zigzag((uint64_t)requested);
    fields[FIELD_SLACK] = zigzag((uint64_t)count->amount.actual - (uint64_t)requested);
    fields[FIELD_SAMPLES] = zigzag((uint64_t)count->amount.samples);
    fields[FIELD_BELOW] = zigzag((uint64_t)whole_number(count->amount.below));
    fields[FIELD_ABOVE] = zigzag((uint64_t)whole_number(count->amount.above));
    fields[FIELD_VARIANCE] = bits_of(count->amount.variance);
    fields[FIELD_EVIDENCE] = count->evidence;
    fields[FIELD_ORIGIN] = count->origin;
}

static void put_section(const struct count *counts, size_t size, uint32_t epoch, struct blob *out)
{
    uint64_t fields[FIELD_COUNT], mask = 0, previous = 0;
    struct blob body = {0};

    for (size_t i = 0; i < size; i++) {
        fields_of(&counts[i], epoch, fields);
        for (int field = 0; field < FIELD_COUNT; field++)
            mask |= (uint64_t)(fields[field] != 0) << field;
    }
    for (size_t i = 0; i < size; i++) {
        put(&body, counts[i].stack - previous);
        previous = counts[i].stack;
        fields_of(&counts[i], epoch, fields);
        for (int field = 0; field < FIELD_COUNT; field++)
            if (mask >> field & 1)
                put(&body, fields[field]);
    }
    put(out, counts[0].metric);
    put(out, mask);
    put(out, body.bytes.count);
    array_each (byte, &body.bytes)
        *array_add(&out->bytes) = *byte;
    array_free(&body.bytes);
}

static int by_metric_and_stack(const void *left, const void *right)
{
    const struct count *one = left, *other = right;

    if (one->metric != other->metric)
        return one->metric < other->metric ? -1 : 1;
    return (one->stack > other->stack) - (one->stack < other->stack);
}

void counts_encode(const struct process_epoch *part, uint32_t epoch, struct blob *out)
{
    size_t size = part->counts.count;

    out->bytes.count = 0;
    if (!size)
        return;

    struct count *sorted = memory_new(size, sizeof(*sorted));
    memcpy(sorted, part->counts.items, size * sizeof(*sorted));
    qsort(sorted, size, sizeof(*sorted), by_metric_and_stack);
    for (size_t start = 0, end = 0; start < size; start = end) {
        while (end < size && sorted[end].metric == sorted[start].metric)
            end++;
        put_section(sorted + start, end - start, epoch, out);
    }
    free(sorted);
}

static inline uint64_t get_field(struct cursor *cursor, uint64_t mask, enum field field)
{
    return mask >> field & 1 ? cursor_leb128(cursor) : 0;
}

static void get_estimate(struct cursor *body, uint64_t mask, struct count *count)
{
    int64_t samples = (int64_t)unzigzag(get_field(body, mask, FIELD_SAMPLES));
    double below = (double)(int64_t)unzigzag(get_field(body, mask, FIELD_BELOW));
    double above = (double)(int64_t)unzigzag(get_field(body, mask, FIELD_ABOVE));
    double variance = double_of(get_field(body, mask, FIELD_VARIANCE));
    uint64_t evidence = get_field(body, mask, FIELD_EVIDENCE);

    body->failed |= !(fabs(variance) <= LARGEST_VARIANCE);
    if (samples) {
        count->amount.samples = samples;
        count->amount.below = below;
        count->amount.above = above;
        count->amount.variance = variance;
    }
    /* Evidence of a kind that a newer memtrace knows is not relied on. */
    count->evidence = evidence > EVIDENCE_LARGE ? EVIDENCE_WEAK : (enum evidence)evidence;
}

/* The cursor goes by value, so that the caller can keep its own in registers. */
static struct cursor get_rare_fields(struct cursor body, uint64_t mask, struct count *count)
{
    get_estimate(&body, mask, count);
    count->origin = (uint32_t)get_field(&body, mask, FIELD_ORIGIN);
    for (uint64_t unknown = mask >> FIELD_COUNT; unknown; unknown &= unknown - 1)
        cursor_leb128(&body);
    return body;
}

static int get_section(struct cursor body, enum metric metric, uint64_t mask, uint32_t epoch,
                       struct process_epoch *part)
{
    bool is_activity = metrics[metric].is_activity;
    uint32_t stack = 0;

    while (body.at < body.end) {
        uint64_t step = cursor_leb128(&body);
        uint64_t age = get_field(&body, mask, FIELD_AGE);
        uint64_t span = get_field(&body, mask, FIELD_SPAN);
        uint64_t blocks = unzigzag(get_field(&body, mask, FIELD_BLOCKS));
        uint64_t requested = unzigzag(get_field(&body, mask, FIELD_REQUESTED));
        uint64_t actual = requested + unzigzag(get_field(&body, mask, FIELD_SLACK));

        if (step > UINT32_MAX - stack || age > epoch || span > epoch - age)
            return -EINVAL;
        stack += (uint32_t)step;

        struct count *count = part->counts.count < part->counts.capacity
                                  ? &part->counts.items[part->counts.count++]
                                  : array_add(&part->counts);
        count->metric = metric;
        count->stack = stack;
        count->origin = 0;
        count->born_first = (uint32_t)(epoch - age - span);
        count->born_last = (uint32_t)(epoch - age);
        count->amount = (struct quantity){.blocks = (int64_t)blocks,
                                          .requested = is_activity ? 0 : (int64_t)requested,
                                          .actual = (int64_t)actual};
        count->evidence = EVIDENCE_NONE;
        if (mask >> FIELD_SAMPLES)
            body = get_rare_fields(body, mask, count);
        if (body.failed)
            return -EINVAL;
    }
    return 0;
}

int counts_decode(const void *bytes, size_t size, uint32_t epoch, unsigned wanted,
                  struct process_epoch *part)
{
    if (!size)
        return 0;

    struct cursor cursor = {.at = bytes, .end = (const unsigned char *)bytes + size};
    while (cursor.at < cursor.end) {
        uint64_t metric = cursor_leb128(&cursor);
        uint64_t mask = cursor_leb128(&cursor);
        uint64_t length = cursor_leb128(&cursor);

        if (cursor.failed || length > (uint64_t)(cursor.end - cursor.at))
            return -EINVAL;
        struct cursor body = {.at = cursor.at, .end = cursor.at + length};
        cursor.at = body.end;
        if (metric >= METRIC_ALLOC && metric < METRIC_COUNT && wanted >> metric & 1 &&
            !metrics[metric].is_scan && get_section(body, (enum metric)metric, mask, epoch, part))
            return -EINVAL;
    }
    return 0;
}

void sizes_encode(const struct size_histogram *sizes, struct blob *out)
{
    out->bytes.count = 0;
    for (size_t i = 0; sizes && i < SIZE_CLASSES; i++) {
        if (!sizes->requested[i].blocks && !sizes->actual[i].blocks)
            continue;
        put(out, i);
        put(out, sizes->requested[i].blocks);
        put(out, sizes->requested[i].bytes);
        put(out, sizes->actual[i].blocks);
        put(out, sizes->actual[i].bytes);
    }
}

int sizes_decode(const void *bytes, size_t size, struct size_histogram *out)
{
    struct cursor cursor = {.at = bytes, .end = size ? (const unsigned char *)bytes + size : bytes};

    *out = (struct size_histogram){0};
    while (cursor.at != cursor.end) {
        uint64_t index = cursor_leb128(&cursor);

        if (index >= SIZE_CLASSES)
            return -EINVAL;
        out->requested[index].blocks = cursor_leb128(&cursor);
        out->requested[index].bytes = cursor_leb128(&cursor);
        out->actual[index].blocks = cursor_leb128(&cursor);
        out->actual[index].bytes = cursor_leb128(&cursor);
    }
    return cursor.failed ? -EINVAL : 0;
}

static int by_stack_and_holder(const void *left, const void *right)
{
    const struct named_sum *one = left, *other = right;

    if (one->stack != other->stack)
        return one->stack < other->stack ? -1 : 1;
    return (one->holder > other->holder) - (one->holder < other->holder);
}

/* An id as its distance from `*previous`, which becomes that id. */
static void put_id(struct blob *out, uint32_t id, uint32_t *previous)
{
    put(out, zigzag((uint64_t)id - *previous));
    *previous = id;
}

static uint32_t get_id(struct cursor *cursor, uint32_t *previous)
{
    uint64_t id = *previous + unzigzag(cursor_leb128(cursor));

    cursor->failed |= !id || id > UINT32_MAX;
    return *previous = (uint32_t)id;
}

#define BEFORE_ALL_SUMS ((struct named_sum){.stack = FIRST_SCAN_STACK, .holder = FIRST_SCAN_STACK})

static void put_sum(struct blob *out, const struct named_sum *sum, struct named_sum *previous)
{
    struct block_total total = sum->total;
    bool one_size = total.blocks && total.bytes % total.blocks == 0;

    put(out, (sum->is_lost ? SUM_LOST : 0) | (sum->is_certain ? SUM_CERTAIN : 0) |
                 (sum->is_inferred ? SUM_INFERRED : 0) | (sum->holder ? SUM_HAS_HOLDER : 0) |
                 (sum->origin ? SUM_HAS_ORIGIN : 0) | (one_size ? SUM_ONE_SIZE : 0) |
                 (sum->resident != total.bytes ? SUM_PARTLY_ABSENT : 0));
    put_id(out, sum->stack, &previous->stack);
    if (sum->holder)
        put_id(out, sum->holder, &previous->holder);
    if (sum->origin)
        put_id(out, sum->origin, &previous->origin);
    put(out, total.blocks);
    put(out, one_size ? total.bytes / total.blocks : total.bytes);
    if (sum->resident != total.bytes)
        put(out, sum->resident);
}

void sums_encode(const struct scan *scan, struct blob *out)
{
    size_t count = scan->named.count;
    struct named_sum *sorted = memory_copy(scan->named.items, count * sizeof(*sorted));
    struct named_sum previous = BEFORE_ALL_SUMS;

    out->bytes.count = 0;
    qsort(sorted, count, sizeof(*sorted), by_stack_and_holder);
    for (size_t i = 0; i < count; i++)
        put_sum(out, &sorted[i], &previous);
    free(sorted);
}

static struct named_sum get_sum(struct cursor *cursor, struct named_sum *previous)
{
    uint64_t flags = cursor_leb128(cursor);
    struct named_sum sum = {.is_lost = flags & SUM_LOST,
                            .is_certain = flags & SUM_CERTAIN,
                            .is_inferred = flags & SUM_INFERRED};

    cursor->failed |= flags > SUM_ALL_FLAGS;
    sum.stack = get_id(cursor, &previous->stack);
    if (flags & SUM_HAS_HOLDER)
        sum.holder = get_id(cursor, &previous->holder);
    if (flags & SUM_HAS_ORIGIN)
        sum.origin = get_id(cursor, &previous->origin);
    sum.total.blocks = cursor_leb128(cursor);
    sum.total.bytes = cursor_leb128(cursor);
    if (flags & SUM_ONE_SIZE)
        cursor->failed |=
            __builtin_mul_overflow(sum.total.bytes, sum.total.blocks, &sum.total.bytes);
    sum.resident = flags & SUM_PARTLY_ABSENT ? cursor_leb128(cursor) : sum.total.bytes;
    return sum;
}

int sums_decode(const void *bytes, size_t size, struct scan *scan)
{
    struct cursor cursor = {.at = bytes, .end = size ? (const unsigned char *)bytes + size : bytes};
    struct named_sum previous = BEFORE_ALL_SUMS;

    scan->named.count = 0;
    while (cursor.at != cursor.end && !cursor.failed) {
        if (scan->named.count == CODEC_MAX_SUMS)
            return -EINVAL;
        *array_add(&scan->named) = get_sum(&cursor, &previous);
    }
    return cursor.failed ? -EINVAL : 0;
}

#define BEFORE_ALL_WITNESSES \
    ((struct scan_witness){.label = FIRST_SCAN_STACK, .holder = FIRST_SCAN_STACK})

void witnesses_encode(const struct scan *scan, struct blob *out)
{
    struct scan_witness previous = BEFORE_ALL_WITNESSES;

    out->bytes.count = 0;
    array_each (witness, &scan->named_witnesses) {
        put(out, (witness->is_lost ? WITNESS_LOST : 0) |
                     (witness->holder ? WITNESS_HAS_HOLDER : 0) |
                     witness->kind << WITNESS_KIND_SHIFT | witness->part << WITNESS_PART_SHIFT);
        put_id(out, witness->origin, &previous.origin);
        if (witness->part == PART_IN_USE)
            put_id(out, witness->label, &previous.label);
        if (witness->holder)
            put_id(out, witness->holder, &previous.holder);
        put(out, witness->count);
        put(out, witness->bytes);
    }
}

static struct scan_witness get_witness(struct cursor *cursor, struct scan_witness *previous)
{
    uint64_t flags = cursor_leb128(cursor), part = flags >> WITNESS_PART_SHIFT;
    struct scan_witness witness = {.kind = flags >> WITNESS_KIND_SHIFT & WITNESS_KIND_MASK,
                                   .part = part % MEMORY_PART_COUNT,
                                   .is_lost = flags & WITNESS_LOST};

    cursor->failed |= part >= MEMORY_PART_COUNT;
    witness.origin = get_id(cursor, &previous->origin);
    if (part == PART_IN_USE)
        witness.label = get_id(cursor, &previous->label);
    if (flags & WITNESS_HAS_HOLDER)
        witness.holder = get_id(cursor, &previous->holder);
    witness.count = cursor_leb128(cursor);
    witness.bytes = cursor_leb128(cursor);
    return witness;
}

int witnesses_decode(const void *bytes, size_t size, struct scan *scan)
{
    struct cursor cursor = {.at = bytes, .end = size ? (const unsigned char *)bytes + size : bytes};
    struct scan_witness previous = BEFORE_ALL_WITNESSES;

    scan->named_witnesses.count = 0;
    while (cursor.at != cursor.end && !cursor.failed) {
        if (scan->named_witnesses.count == CODEC_MAX_SUMS)
            return -EINVAL;
        *array_add(&scan->named_witnesses) = get_witness(&cursor, &previous);
    }
    return cursor.failed ? -EINVAL : 0;
}

void frames_encode(const struct stack *stack, struct blob *out)
{
    out->bytes.count = 0;
    for (uint32_t i = 0; i < stack->depth; i++)
        put(out, stack->locations[i]);
}

int frames_decode(const void *bytes, size_t size, struct stack *stack)
{
    uint32_t locations[CODEC_MAX_DEPTH];
    struct cursor cursor = {.at = bytes, .end = size ? (const unsigned char *)bytes + size : bytes};

    for (stack->depth = 0; cursor.at != cursor.end; stack->depth++) {
        uint64_t location = cursor_leb128(&cursor);

        if (cursor.failed || location > UINT32_MAX || stack->depth == CODEC_MAX_DEPTH)
            return -EINVAL;
        locations[stack->depth] = (uint32_t)location;
    }
    stack->locations = memory_new(stack->depth + 1, sizeof(uint32_t));
    memcpy(stack->locations, locations, stack->depth * sizeof(uint32_t));
    return 0;
}
