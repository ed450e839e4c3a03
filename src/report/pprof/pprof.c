/* Writes pprof's profile.proto. Addresses are link-time ones: processes then share their locations,
 * runs can be compared, and a profile that is served gives away no address-space layout. */
#include "report/pprof/pprof.h"
#include "analysis/notices.h"
#include "base/units.h"
#include "model/container.h"
#include "report/pprof/code_map.h"

#include <stdlib.h>
#include <string.h>

#define FORGOTTEN_FRAME "[forgotten]"

/* The field numbers of each message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_TYPE,

    TYPE_NAME = 1,
    TYPE_UNIT,

    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES,
    SAMPLE_LABEL,

    LABEL_KEY = 1,
    LABEL_TEXT,
    LABEL_NUMBER,

    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINED,

    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE,

    LINE_FUNCTION = 1,
    LINE_NUMBER,

    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_FILE = 4,
};

struct value_type {
    const char *name;
    const char *unit;
};

/* A message may refer to one that comes later, so each definition is written at its first use. */
struct encoder {
    struct pprof_bytes *out;
    const struct catalog *catalog;
    const struct pprof_values *values;
    bool is_file; /* otherwise it is of a run that is going on */
    enum metric metric;
    struct code_map code;
    ARRAY(char *) strings;
    struct table string_numbers; /* these give a key's index plus 1, or its id */
    struct table functions;
    struct table mappings;
    struct table locations;
    struct calls calls;
    struct pprof_bytes sample, definition, inner; /* scratch; the last never outlives a function */
    struct pprof_bytes packed;
};

static uint32_t string_of(struct encoder *encoder, const char *text)
{
    for (uint64_t key = hash_bytes(text, strlen(text), 0);; key++) {
        uint32_t *number = table_put(&encoder->string_numbers, key);

        if (!*number) {
            *array_add(&encoder->strings) = text_copy(text);
            *number = (uint32_t)encoder->strings.count;
        }
        if (!strcmp(encoder->strings.items[*number - 1], text))
            return *number - 1;
    }
}

/* Gives the key's id, and whether that is new. */
static bool is_new(struct table *ids, uint64_t key, uint32_t *id)
{
    uint32_t *known = table_put(ids, key);
    bool fresh = !*known;

    if (fresh)
        *known = (uint32_t)ids->count;
    *id = *known;
    return fresh;
}

/* It gets no system name: pprof would shorten a name that equals it, and merge overloads. */
static uint32_t function_of(struct encoder *encoder, const char *name, const char *file)
{
    uint32_t name_index = string_of(encoder, name), id;
    uint32_t file_index = string_of(encoder, file ? file : "");

    if (!is_new(&encoder->functions, (uint64_t)name_index << 32 | file_index, &id))
        return id;
    protobuf_number(&encoder->inner, FUNCTION_ID, id);
    protobuf_number(&encoder->inner, FUNCTION_NAME, name_index);
    protobuf_number(&encoder->inner, FUNCTION_FILE, file_index);
    protobuf_nest(encoder->out, PROFILE_FUNCTION, &encoder->inner);
    return id;
}

/* The flags tell pprof that our names are final, so that it looks for no file and asks no server.
 */
static uint32_t mapping_of(struct encoder *encoder, uint64_t key, const struct code_piece *range)
{
    struct pprof_bytes *message = &encoder->inner;
    uint32_t id;

    if (!is_new(&encoder->mappings, key, &id))
        return id;
    protobuf_number(message, MAPPING_ID, id);
    protobuf_number(message, MAPPING_START, range->start);
    protobuf_number(message, MAPPING_LIMIT, range->end);
    protobuf_number(message, MAPPING_OFFSET, range->offset);
    protobuf_number(message, MAPPING_FILE, string_of(encoder, range->module->path));
    protobuf_number(message, MAPPING_BUILD_ID, string_of(encoder, range->module->build_id));
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINED; flag++)
        protobuf_number(message, flag, true);
    protobuf_nest(encoder->out, PROFILE_MAPPING, message);
    return id;
}

/* pprof takes the first mapping for the program's. */
static void put_program(struct encoder *encoder, const struct aggregator *aggregator)
{
    const struct catalog_module *program = code_map_program(
        aggregator->catalog, aggregator->by_pid.count == 1 ? aggregator->all.process : 0);

    for (size_t i = 0; i < encoder->code.ranges.count; i++)
        if (encoder->code.ranges.items[i].module == program)
            mapping_of(encoder, i + 1, &encoder->code.ranges.items[i]);
}

/* Code outside any mapping of a file, the kernel's for one, has only a run-time address. */
static void put_address(struct encoder *encoder, const struct location *location)
{
    uint32_t number = code_map_find(&encoder->code, location->module, location->address), id = 0;
    struct code_piece bare = {.module = catalog_module(encoder->catalog, location->module)};

    if (number)
        id = mapping_of(encoder, number, &encoder->code.ranges.items[number - 1]);
    else if (bare.module)
        id = mapping_of(encoder, (uint64_t)location->module << 32, &bare);
    protobuf_number(&encoder->definition, LOCATION_MAPPING, id);
    protobuf_number(&encoder->definition, LOCATION_ADDRESS, number ? location->address : 0);
}

static void put_line(struct encoder *encoder, uint32_t function, uint32_t line)
{
    protobuf_number(&encoder->inner, LINE_FUNCTION, function);
    protobuf_number(&encoder->inner, LINE_NUMBER, line);
    protobuf_nest(&encoder->definition, LOCATION_LINE, &encoder->inner);
}

/* A stack can start in the middle of a location's inlined calls, so `count` is part of its key. */
static uint32_t location_of(struct encoder *encoder, const struct call *calls, size_t count)
{
    const struct catalog *catalog = encoder->catalog;
    uint32_t id;

    if (!is_new(&encoder->locations, (uint64_t)count << 32 | calls->location, &id))
        return id;
    protobuf_number(&encoder->definition, LOCATION_ID, id);
    put_address(encoder, &catalog->locations.items[calls->location - 1]);
    for (const struct call *call = calls; call < calls + count; call++)
        put_line(encoder,
                 function_of(encoder, catalog_name(catalog, call->source.function),
                             catalog_name(catalog, call->source.file)),
                 call->source.line);
    protobuf_nest(encoder->out, PROFILE_LOCATION, &encoder->definition);
    return id;
}

/* A frame that stands for no code. */
static uint32_t location_called(struct encoder *encoder, const char *name)
{
    uint32_t function = function_of(encoder, name, NULL), id;

    if (!is_new(&encoder->locations, function, &id))
        return id;
    protobuf_number(&encoder->definition, LOCATION_ID, id);
    put_line(encoder, function, 0);
    protobuf_nest(encoder->out, PROFILE_LOCATION, &encoder->definition);
    return id;
}

static void pack_locations(struct encoder *encoder, const struct stack *stack)
{
    catalog_calls(encoder->catalog, stack, &encoder->calls);

    const struct call *first = encoder->calls.list.items;
    array_each (call, &encoder->calls.list) {
        if (call->inlined)
            continue;
        protobuf_varint(&encoder->packed, location_of(encoder, first, (size_t)(call - first) + 1));
        first = call + 1;
    }
    if (stack->is_part && !encoder->calls.list.count)
        protobuf_varint(&encoder->packed, location_called(encoder, NO_COMMON_FRAME));
    else if (stack->ending != STACK_WHOLE || !encoder->calls.list.count)
        protobuf_varint(&encoder->packed, location_called(encoder, TRUNCATED_FRAME));
}

static void put_label(struct encoder *encoder, const char *key, const char *text)
{
    if (!*text)
        return;
    protobuf_number(&encoder->inner, LABEL_KEY, string_of(encoder, key));
    protobuf_number(&encoder->inner, LABEL_TEXT, string_of(encoder, text));
    protobuf_nest(&encoder->sample, SAMPLE_LABEL, &encoder->inner);
}

static void put_id_label(struct encoder *encoder, const char *key, int32_t id)
{
    protobuf_number(&encoder->inner, LABEL_KEY, string_of(encoder, key));
    protobuf_number(&encoder->inner, LABEL_NUMBER, (uint32_t)id);
    protobuf_nest(&encoder->sample, SAMPLE_LABEL, &encoder->inner);
}

static void put_stack_labels(struct encoder *encoder, const struct stack *stack, bool with_cgroup)
{
    const struct process_definition *process = catalog_process(encoder->catalog, stack->process);
    const struct scope *scope = catalog_scope(encoder->catalog, stack->scope);

    put_label(encoder, "process", process->name);
    put_id_label(encoder, "pid", process->pid);
    if (with_cgroup) {
        struct container container = container_of_cgroup(process->cgroup);

        put_label(encoder, "cgroup", process->cgroup);
        put_label(encoder, "container", container.id);
    }
    if (encoder->values->split_threads && stack->thread) {
        put_label(encoder, "thread", catalog_thread_name(encoder->catalog, stack));
        put_id_label(encoder, "tid", stack->thread);
    }
    if (scope)
        put_label(encoder, "scope", scope->title);
}

static void put_sample(struct encoder *encoder, const struct pprof_sample *sample, int columns,
                       bool with_cgroup)
{
    const struct stack *stack =
        sample->part ? sample->part : catalog_stack(encoder->catalog, sample->stack);
    bool is_empty = true;

    for (int column = 0; column < columns; column++)
        is_empty &= !sample->values[column];
    if (is_empty)
        return;
    if (stack)
        pack_locations(encoder, stack);
    else
        protobuf_varint(&encoder->packed, location_called(encoder, FORGOTTEN_FRAME));
    protobuf_nest(&encoder->sample, SAMPLE_LOCATIONS, &encoder->packed);
    for (int column = 0; column < columns; column++)
        protobuf_varint(&encoder->packed, (uint64_t)sample->values[column]);
    protobuf_nest(&encoder->sample, SAMPLE_VALUES, &encoder->packed);
    if (stack)
        put_stack_labels(encoder, stack, with_cgroup);
    if (encoder->metric == METRIC_OFF_CPU)
        put_label(encoder, "state", sample->off_cpu ? "off-cpu" : "on-cpu");
    /* A collector tells samples apart by their labels, and this one can change during a run. */
    if (encoder->is_file && sample->estimate && !metrics[encoder->metric].is_time)
        put_label(encoder, "estimate", "true");
    protobuf_nest(encoder->out, PROFILE_SAMPLE, &encoder->sample);
}

static void put_type(struct encoder *encoder, unsigned field, struct value_type type)
{
    protobuf_number(&encoder->inner, TYPE_NAME, string_of(encoder, type.name));
    protobuf_number(&encoder->inner, TYPE_UNIT, string_of(encoder, type.unit));
    protobuf_nest(encoder->out, field, &encoder->inner);
}

static void put_columns(struct encoder *encoder, const struct value_type pair[2], bool is_default)
{
    const char *shown = pair[encoder->values->weight != WEIGHT_BLOCKS].name;

    put_type(encoder, PROFILE_SAMPLE_TYPE, pair[0]);
    put_type(encoder, PROFILE_SAMPLE_TYPE, pair[1]);
    if (is_default)
        protobuf_number(encoder->out, PROFILE_DEFAULT_TYPE, string_of(encoder, shown));
}

static void put_heap_columns(struct encoder *encoder, const char *stem, int column, bool is_default)
{
    struct words objects = words_of("%s_objects", stem), space = words_of("%s_space", stem);
    bool are_shares = encoder->values->are_shares && encoder->values->is_vague[column / 2];

    for (char *dash; (dash = strchr(objects.text, '-'));)
        *dash = space.text[dash - objects.text] = '_';
    put_columns(encoder,
                (struct value_type[]){{objects.text, are_shares ? "ppm" : "count"},
                                      {space.text, are_shares ? "ppm" : "bytes"}},
                is_default);
}

/* For a view that is not of blocks. */
static struct value_type value_type_of(enum view view)
{
    return (struct value_type){views[view].pprof_type,
                               metrics[views[view].metric].is_time ? "nanoseconds" : "bytes"};
}

/* Returns how many columns there are. */
static int put_sample_types(struct encoder *encoder)
{
    enum view view = encoder->values->view;

    if (pprof_has_heap_columns(view)) {
        put_heap_columns(encoder, "alloc", PPROF_ALLOC_OBJECTS, view == VIEW_ALLOC);
        put_heap_columns(encoder, "inuse", PPROF_INUSE_OBJECTS, view == VIEW_LIVE);
        return PPROF_COLUMNS;
    }
    if (view_is_of_blocks(view))
        put_heap_columns(encoder, view_name(view), PPROF_EVENTS, true);
    else
        put_columns(
            encoder,
            (struct value_type[]){{metrics[encoder->metric].plural, "count"}, value_type_of(view)},
            true);
    return 2;
}

static void put_period(struct encoder *encoder, const struct aggregator *aggregator)
{
    const struct sampling *sampling = &aggregator->sampling;
    uint64_t sample_bytes = aggregator->all.over[PERIOD_SELECTED].sample_bytes;
    struct value_type type = {"space", "bytes"};
    uint64_t period = metrics[encoder->metric].is_heap && sample_bytes ? sample_bytes : 1;

    if (metrics[encoder->metric].is_time) {
        type = value_type_of(encoder->values->view);
        period = sampling->frequency ? NS_PER_S / sampling->frequency : 0;
    } else if (encoder->metric == METRIC_FAULT) {
        type = (struct value_type){metrics[METRIC_FAULT].plural, "count"};
        period = sampling->fault_period;
    }
    put_type(encoder, PROFILE_PERIOD_TYPE, type);
    protobuf_number(encoder->out, PROFILE_PERIOD, period);
}

static void put_comments(struct encoder *encoder, struct report_input input)
{
    const struct pprof_values *values = encoder->values;
    struct profile shown = *input.profile;
    struct notices notices = {0};

    /* A heap profile has the columns of two views. */
    shown.suppressed = values->suppressed;
    shown.suppressed_stacks = values->suppressed_stacks;
    input.profile = &shown;
    if (metrics[encoder->metric].is_heap && values->weight == WEIGHT_REQUESTED)
        notices_add(&notices, NOTICE_FILTER, NULL, "sizes are as requested");
    if (values->are_shares)
        notices_add(
            &notices, NOTICE_SHARES_ONLY, NULL,
            "figures in ppm are shares, in parts per million, since their sizes are not known");
    notices_add_for_profiler(&notices, input, values->estimate);
    array_each (item, &notices.list)
        protobuf_number(encoder->out, PROFILE_COMMENT,
                        string_of(encoder, notice_line(item, false).text));
    notices_free(&notices);
}

static void encoder_free(struct encoder *encoder)
{
    array_each (text, &encoder->strings)
        free(*text);
    array_free(&encoder->strings);
    code_map_free(&encoder->code);
    table_free(&encoder->string_numbers);
    table_free(&encoder->functions);
    table_free(&encoder->mappings);
    table_free(&encoder->locations);
    array_free(&encoder->calls.list);
    array_free(&encoder->sample.list);
    array_free(&encoder->definition.list);
    array_free(&encoder->inner.list);
    array_free(&encoder->packed.list);
}

static void encode(const struct report_input *input, const struct pprof_values *values,
                   struct pprof_time time, bool is_file, struct pprof_bytes *out)
{
    const struct aggregator *aggregator = input->aggregator;
    struct encoder encoder = {.out = out,
                              .catalog = aggregator->catalog,
                              .values = values,
                              .is_file = is_file,
                              .metric = views[values->view].metric,
                              .string_numbers = TABLE_OF(uint32_t),
                              .functions = TABLE_OF(uint32_t),
                              .mappings = TABLE_OF(uint32_t),
                              .locations = TABLE_OF(uint32_t)};

    string_of(&encoder, "");
    code_map_init(&encoder.code, aggregator->catalog, 0);

    int columns = put_sample_types(&encoder);
    put_program(&encoder, aggregator);
    array_each (sample, &values->samples)
        put_sample(&encoder, sample, columns, aggregator->sampling.whole_machine);
    protobuf_number(out, PROFILE_TIME, time.start_unix_ns);
    protobuf_number(out, PROFILE_DURATION, time.duration_ns);
    put_period(&encoder, aggregator);
    put_comments(&encoder, *input);
    array_each (text, &encoder.strings)
        protobuf_text(out, PROFILE_STRING, *text);
    encoder_free(&encoder);
}

void pprof_encode(const struct aggregator *aggregator, const struct pprof_values *values,
                  struct pprof_time time, struct pprof_bytes *out)
{
    struct profile profile = {.metric = views[values->view].metric};
    struct report_input input = {aggregator, &profile, &(struct selection){0},
                                 .facts = {.finished = true}};

    encode(&input, values, time, false, out);
}

void pprof_write(FILE *out, const struct report_input *input)
{
    struct profile_request request = input->profile->request;
    struct span span = input->aggregator->spans[PERIOD_SELECTED];
    struct pprof_time time = {
        input->facts.start_unix_ns + span.start_ns,
        figures_recorded_ns(&input->aggregator->all.over[PERIOD_SELECTED], span)};
    struct pprof_values values;
    struct pprof_bytes bytes = {0};

    /* Threads are only labels here, so they can always be told apart. Leaks are judged by stack. */
    if (!metrics[input->profile->metric].is_heap || input->aggregator->sampling.heap_by_thread)
        request.split_threads |= request.view != VIEW_LEAKS;
    pprof_values_take(input->aggregator, input->selection->view, &request, &values);
    if (!input->facts.keeps_vague_sizes)
        pprof_values_make_shares(&values);
    encode(input, &values, time, true, &bytes);
    bytes_gzip(&bytes);
    fwrite(bytes.list.items, 1, bytes.list.count, out);
    array_free(&bytes.list);
    pprof_values_free(&values);
}
