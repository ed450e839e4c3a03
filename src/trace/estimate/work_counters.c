#include "trace/estimate/work_counters.h"

#include "process/image.h"
#include "process/memory.h"
#include "process/proc.h"
#include "shared/arch/arch.h"

#include <string.h>
#include <sys/param.h>

/* These keep a search to a few milliseconds, and a reading to a small part of one. */
#define MOST_MAPPINGS 2048
#define MOST_PAGES_ASKED 4096
#define MOST_PAGES_COPIED 1024
#define MOST_HEAP_BYTES (2U << 20)
#define MOST_ZEROED_LIBRARY_BYTES (64U << 10)
#define MOST_COUNTERS 256
/* A word that has stood still within this many windows makes room for others. */
#define TRIAL_WINDOWS 2
/* Words that have risen by the same amount of more than this are copies of one counter. */
#define LARGEST_CHANCE_RISE 16
/* Static thread-local data lies next to the thread pointer. */
#define THREAD_DATA_BYTES (2 * MIN_PAGE_SIZE)
/* Most words from here on are addresses, hashes or text. */
#define LARGEST_COUNT (1ULL << 46)
#define PAGE_WORDS (MIN_PAGE_SIZE / sizeof(uint64_t))

enum counter_kind {
    COUNTER_SYSTEM_CALLS,
    COUNTER_WORD,
    COUNTER_PER_THREAD, /* the sum over the known threads */
};

struct work_counter {
    enum counter_kind kind;
    uint64_t place; /* an address, or an offset from the thread pointer */
    uint64_t value;
    uint64_t next_value;
    struct pace_counter pace;
};

struct copied_page {
    uint64_t address;
    uint64_t thread_pointer;    /* that it lies next to, or 0 */
    uint32_t words[PAGE_WORDS]; /* folded, since fresh memory is most of what a search costs */
};

/* It rises with either half of the word. */
static uint32_t folded(uint64_t word)
{
    return (uint32_t)(word + (word >> 32));
}

/* A page that the process has never written holds no counter. */
static bool copy_page(const struct memory_reader *reader, uint64_t address, uint64_t *words)
{
    return memory_reader_page(reader, address) == MEMORY_PRIVATE &&
           memory_reader_read(reader, address, words, MIN_PAGE_SIZE);
}

enum data {
    DATA_OF_THREADS,
    DATA_OF_FILES,
    DATA_OF_HEAP, /* the start of each other mapping, where the oldest objects lie */
};

struct search {
    struct work_counters *counters;
    struct memory_reader reader;
    size_t asked;
    const __u64 *thread_pointers;
};

static void copy_range(struct search *search, uint64_t start, uint64_t end, uint64_t thread_pointer)
{
    struct work_counters *counters = search->counters;

    for (uint64_t address = start - start % MIN_PAGE_SIZE;
         address < end && counters->copies.count < MOST_PAGES_COPIED &&
         search->asked++ < MOST_PAGES_ASKED;
         address += MIN_PAGE_SIZE) {
        uint64_t words[PAGE_WORDS];

        if (!copy_page(&search->reader, address, words))
            continue;

        struct copied_page *page = array_add(&counters->copies);
        page->address = address;
        page->thread_pointer = thread_pointer;
        for (size_t i = 0; i < PAGE_WORDS; i++)
            page->words[i] = folded(words[i]);
    }
}

static void copy_thread_data(struct search *search, const struct maps_entry *entry)
{
    for (size_t i = 0; i < PACE_THREADS; i++) {
        uint64_t pointer = search->thread_pointers[i];

        if (pointer >= entry->start && pointer < entry->end)
            copy_range(search, pointer - MIN(pointer - entry->start, THREAD_DATA_BYTES),
                       pointer + MIN(entry->end - pointer, THREAD_DATA_BYTES), pointer);
    }
}

/* A file's zeroed data is the unnamed mapping that follows its writable one. The program's
 * comes first. A library's is small, and can have merged with memory of the heap. */
static void copy_data(struct search *search, pid_t thread, enum data data)
{
    struct maps_reader maps;
    struct maps_entry entry;
    uint64_t data_end = 0, most_zeroed = UINT64_MAX;

    if (maps_reader_open(thread, &maps))
        return;
    for (size_t i = 0; i < MOST_MAPPINGS && maps_reader_next(&maps, &entry); i++) {
        if (!entry.is_writable || entry.is_shared || mapping_is_of_device(&entry))
            continue;

        /* The files' data ends here, and the heap's begins. */
        uint64_t border = entry.inode ? entry.end : entry.start;
        if (!entry.inode && !entry.path[0] && entry.start == data_end)
            border += MIN(entry.end - entry.start, most_zeroed);
        if (!entry.inode)
            most_zeroed = MOST_ZEROED_LIBRARY_BYTES;
        if (data == DATA_OF_THREADS)
            copy_thread_data(search, &entry);
        else if (data == DATA_OF_FILES)
            copy_range(search, entry.start, border, 0);
        else
            copy_range(search, border, MIN(entry.end, border + MOST_HEAP_BYTES), 0);
        data_end = entry.inode ? entry.end : 0;
    }
    maps_reader_close(&maps);
}

static void add_counter(struct work_counters *counters, enum counter_kind kind, uint64_t place)
{
    array_each (counter, &counters->list) {
        if (counter->kind == kind && counter->place == place)
            return;
    }
    *array_add(&counters->list) = (struct work_counter){.kind = kind, .place = place};
}

/* Adds the words at `base` to the next values of one kind of counter. */
static void add_words(struct work_counters *counters, const struct memory_reader *reader,
                      enum counter_kind kind, uint64_t base)
{
    uint64_t words[PAGE_WORDS], page = UINT64_MAX;
    bool is_there = false;

    array_each (counter, &counters->list) {
        uint64_t address = base + counter->place;

        if (counter->kind != kind)
            continue;
        if (page != address / MIN_PAGE_SIZE) {
            page = address / MIN_PAGE_SIZE;
            is_there = copy_page(reader, page * MIN_PAGE_SIZE, words);
        }
        counter->next_value += is_there ? words[address % MIN_PAGE_SIZE / sizeof(*words)] : 0;
    }
}

static void read_next_values(struct work_counters *counters, pid_t thread)
{
    struct memory_reader reader = memory_reader_open(thread);

    array_each (counter, &counters->list)
        counter->next_value = counter->kind == COUNTER_SYSTEM_CALLS ? proc_io_calls(thread) : 0;
    add_words(counters, &reader, COUNTER_WORD, 0);
    for (size_t i = 0; i < PACE_THREADS; i++) {
        if (counters->thread_pointers[i])
            add_words(counters, &reader, COUNTER_PER_THREAD, counters->thread_pointers[i]);
    }
    memory_reader_close(&reader);
}

static void note_thread(struct work_counters *counters, uint64_t pointer)
{
    for (size_t i = 0; pointer && i < PACE_THREADS; i++) {
        if (!counters->thread_pointers[i] || counters->thread_pointers[i] == pointer) {
            counters->thread_pointers[i] = pointer;
            return;
        }
    }
}

static void add_risen_words(struct work_counters *counters, const struct copied_page *page,
                            const uint64_t *words, struct table *rises)
{
    for (size_t i = 0; i < PAGE_WORDS && counters->list.count < MOST_COUNTERS; i++) {
        uint32_t rise = folded(words[i]) - page->words[i];

        if (!page->words[i] || !rise || rise > INT32_MAX || words[i] >= LARGEST_COUNT ||
            (rise > LARGEST_CHANCE_RISE && table_find(rises, rise)))
            continue;
        table_put(rises, rise);
        add_counter(counters, page->thread_pointer ? COUNTER_PER_THREAD : COUNTER_WORD,
                    page->address + i * sizeof(*words) - page->thread_pointer);
    }
}

void work_counters_end_search(struct work_counters *counters, pid_t thread)
{
    struct memory_reader reader = memory_reader_open(thread);
    uint64_t words[PAGE_WORDS], threads[PACE_THREADS];
    struct table rises = TABLE_OF(bool);
    size_t older = counters->list.count;

    add_counter(counters, COUNTER_SYSTEM_CALLS, 0);
    memcpy(threads, counters->thread_pointers, sizeof(threads));
    memset(counters->thread_pointers, 0, sizeof(counters->thread_pointers));
    array_each (page, &counters->copies) {
        note_thread(counters, page->thread_pointer);
        if (copy_page(&reader, page->address, words))
            add_risen_words(counters, page, words, &rises);
    }
    memory_reader_close(&reader);
    array_free(&counters->copies);
    table_free(&rises);

    /* A sum over other threads than before begins anew. */
    bool has_other_threads = memcmp(threads, counters->thread_pointers, sizeof(threads)) != 0;
    read_next_values(counters, thread);
    for (size_t i = 0; i < counters->list.count; i++) {
        struct work_counter *counter = &counters->list.items[i];

        if (i >= older || (counter->kind == COUNTER_PER_THREAD && has_other_threads))
            *counter =
                (struct work_counter){counter->kind, counter->place, .value = counter->next_value};
    }
}

void work_counters_begin_search(struct work_counters *counters, pid_t thread,
                                const __u64 *thread_pointers, bool takes_heap)
{
    struct search search = {counters, memory_reader_open(thread), 0, thread_pointers};

    array_free(&counters->copies);
    copy_data(&search, thread, DATA_OF_THREADS);
    copy_data(&search, thread, DATA_OF_FILES);
    if (takes_heap)
        copy_data(&search, thread, DATA_OF_HEAP);
    memory_reader_close(&search.reader);
}

bool work_counters_have_words(const struct work_counters *counters)
{
    array_each (counter, &counters->list) {
        if (counter->kind != COUNTER_SYSTEM_CALLS)
            return true;
    }
    return false;
}

static bool has_stood_still(const struct work_counter *counter)
{
    return counter->pace.windows >= TRIAL_WINDOWS && counter->pace.with_hits.w > 0 &&
           !counter->pace.step;
}

void work_counters_read(struct work_counters *counters, pid_t thread, bool is_end)
{
    size_t kept = 0;

    if (!counters->list.count)
        return;
    read_next_values(counters, thread);
    array_each (counter, &counters->list) {
        if (counter->next_value < counter->value || has_stood_still(counter))
            continue;
        counter->pace.ticks += counter->next_value - counter->value;
        counter->pace.own_ticks = is_end ? counter->next_value - counter->value : 0;
        counter->value = counter->next_value;
        counters->list.items[kept++] = *counter;
    }
    counters->list.count = kept;
}

struct sample_weight work_counters_weigh(struct work_counters *counters, struct pace_work work,
                                         struct pace *pace, const struct window_facts *window)
{
    struct pace_counter *fits[MOST_COUNTERS + 1];
    size_t count = 0;

    array_each (counter, &counters->list) {
        counter->pace.own_work = work;
        fits[count++] = &counter->pace;
    }

    struct sample_weight weight = pace_weigh(pace, window, fits, count);
    array_each (counter, &counters->list)
        counter->pace.ticks = 0;
    return weight;
}

void work_counters_free(struct work_counters *counters)
{
    array_free(&counters->list);
    array_free(&counters->copies);
    *counters = (struct work_counters){0};
}
