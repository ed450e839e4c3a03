/* The heap walkers. Random bytes would never pass for a heap, so the input is a list of changes to
 * a copy of a real one. They go to the words that a walk of the unchanged copy reads.
 *
 * The first byte picks the heap. MEMTRACE_TEST_HEAP names a single one. */
#include "allocator/allocators.h"
#include "process/live_image.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/checked_walk.h"
#include "tests/support/fake_image.h"
#include "tests/support/walked_heaps.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/wait.h>

#define MAX_CHANGES 64
/* A walk may read the resident memory this many times over. */
#define MAX_PASSES 64

enum change_kind {
    SET_NUMBER,
    SET_HUGE,
    FLIP_BIT,
    ADD,
    COPY_WORD,
    POINT_NEARBY,
    POINT_NEARBY_PROTECTED,
    DROP_PAGE,
    SWAP_PAGE,
    EXIT,
    CHANGE_KINDS,
};

struct change {
    uint16_t page;
    uint16_t word;
    uint16_t value;
    uint8_t kind;
    uint8_t delay; /* if odd, the change is made in mid-walk */
};

struct read_page {
    uint64_t number;
    ARRAY(uint64_t) words; /* the addresses of those that are neither zero nor a filling */
};

struct subject {
    const struct heap_walker *walker;
    struct modules modules;
    struct process_image live;
    struct fake_image fake;
    ARRAY(struct read_page) pages;
    struct table seen;
    size_t clean_reads;
};

struct saved_word {
    uint64_t address;
    uint64_t value;
    enum page_use use;
};

struct run {
    struct subject *subject;
    struct change changes[MAX_CHANGES];
    size_t count;
    size_t reads;
    ARRAY(struct saved_word) saved;
};

static struct subject subjects[COUNT_OF(walked_heaps)];
static size_t subject_count;

/* Returns once the heap is built. Its addresses are the same in each run, so that a fault recurs.
 */
static pid_t start_target(const struct walked_heap *heap)
{
    char *program = text_format(TEST_TARGETS "/%s", heap->program), line[64] = "";
    int input[2], output[2];

    REQUIRE(!pipe2(input, O_CLOEXEC) && !pipe2(output, O_CLOEXEC));

    pid_t pid = fork();
    if (!pid) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        personality(ADDR_NO_RANDOMIZE);
        execle(program, program, "small", NULL, (const char *[]){heap->setting, NULL});
        _exit(127);
    }
    close(input[0]);
    close(output[1]);
    REQUIRE(write(input[1], "\n", 1) == 1);

    FILE *lines = fdopen(output[0], "r");
    while (strcmp(line, "done\n"))
        REQUIRE(fgets(line, sizeof(line), lines));
    fclose(lines);
    free(program);
    return pid;
}

static void note_read(struct fake_image *fake, uint64_t address, size_t size)
{
    struct subject *subject = fake->context;

    subject->clean_reads++;
    for (uint64_t at = address / 8 * 8; at < address + size; at += 8) {
        uint64_t word = *fake_image_word(fake, at);

        if (word == (word & 0xff) * 0x0101010101010101 || table_find(&subject->seen, at))
            continue;
        table_put(&subject->seen, at);
        if (!subject->pages.count ||
            subject->pages.items[subject->pages.count - 1].number != at / FAKE_PAGE)
            array_add(&subject->pages)->number = at / FAKE_PAGE;
        *array_add(&subject->pages.items[subject->pages.count - 1].words) = at;
    }
}

static void add_subject(const struct walked_heap *heap)
{
    struct subject *subject = &subjects[subject_count++];
    struct checked_walk checked = {0};
    pid_t pid = start_target(heap);
    struct error error;

    subject->walker = allocator_named(heap->allocator)->walker;
    subject->seen = TABLE_OF(bool);
    modules_init(&subject->modules);
    REQUIRE(!image_open(pid, &subject->modules, &subject->live, &error));
    fake_image_init(&subject->fake);
    fake_image_copy(&subject->fake, &subject->live);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);

    subject->fake.before_read = note_read;
    subject->fake.context = subject;
    checked_walk_run(&checked, subject->walker, &subject->fake.image);
    REQUIRE(checked.blocks && !checked.fault && !*checked.walk.gap);
    checked_walk_free(&checked, subject->walker);
}

static uint64_t pick_word(const struct subject *subject, size_t page, size_t word)
{
    const struct read_page *picked = &subject->pages.items[page % subject->pages.count];

    return picked->words.items[word % picked->words.count];
}

static void apply(struct run *run, const struct change *change)
{
    struct fake_image *fake = &run->subject->fake;
    uint64_t address = pick_word(run->subject, change->page, change->word);
    uint64_t *word = fake_image_word(fake, address), value = change->value;
    uint64_t nearby = address + (uint64_t)(int16_t)change->value * 8;
    struct fake_page *page = fake_image_page(fake, address);
    enum change_kind kind = change->kind % CHANGE_KINDS;
    const uint64_t words[CHANGE_KINDS] = {
        [SET_NUMBER] = value,
        [SET_HUGE] = ~(value >> 6) >> value % 64,
        [FLIP_BIT] = *word ^ 1ULL << value % 64,
        [ADD] = *word + (nearby - address),
        [COPY_WORD] =
            *fake_image_word(fake, pick_word(run->subject, change->page + (value >> 8), value)),
        [POINT_NEARBY] = nearby,
        [POINT_NEARBY_PROTECTED] = nearby ^ address >> 12,
    };

    *array_add(&run->saved) = (struct saved_word){address, *word, page->use};
    if (kind == EXIT)
        fake->has_exited = change->delay % 2 && value % 8 == 0;
    else if (kind == DROP_PAGE || kind == SWAP_PAGE)
        page->use = kind == DROP_PAGE ? PAGE_UNUSED : PAGE_IN_SWAP;
    else
        *word = words[kind];
}

static void apply_due(struct run *run)
{
    for (const struct change *change = run->changes; change < run->changes + run->count; change++)
        if (run->reads == (change->delay % 2 ? change->delay * run->subject->clean_reads / 256 : 0))
            apply(run, change);
    run->reads++;
}

static void before_read(struct fake_image *fake, uint64_t address, size_t size)
{
    (void)address, (void)size;
    apply_due(fake->context);
}

static void restore(struct run *run)
{
    struct fake_image *fake = &run->subject->fake;

    while (run->saved.count) {
        const struct saved_word *saved = &run->saved.items[--run->saved.count];

        *fake_image_word(fake, saved->address) = saved->value;
        fake_image_page(fake, saved->address)->use = saved->use;
    }
    array_free(&run->saved);
    fake->has_exited = fake->image.is_gone = false;
}

static void add_subjects(void)
{
    const char *wanted = getenv("MEMTRACE_TEST_HEAP");

    for (size_t i = 0; i < COUNT_OF(walked_heaps); i++)
        if (wanted ? !strcmp(wanted, walked_heaps[i].name) : walked_heaps[i].is_fuzzed)
            add_subject(&walked_heaps[i]);
    REQUIRE(subject_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!subject_count)
        add_subjects();
    if (!size)
        return 0;

    struct run run = {.subject = &subjects[data[0] % subject_count],
                      .count = MIN((size - 1) / sizeof(struct change), MAX_CHANGES)};
    struct fake_image *fake = &run.subject->fake;
    struct checked_walk checked = {0};

    memcpy(run.changes, data + 1, run.count * sizeof(struct change));
    fake->before_read = before_read;
    fake->context = &run;
    apply_due(&run);
    /* A second walk starts from what the first remembered. */
    for (int i = 0; i < 1 + data[0] / 128; i++) {
        fake->image.bytes_read = 0;
        checked_walk_run(&checked, run.subject->walker, &fake->image);
        require(!checked.fault, checked.fault);
        REQUIRE(fake->image.bytes_read <= MAX_PASSES * fake->pages.count * FAKE_PAGE);
    }
    checked_walk_free(&checked, run.subject->walker);
    restore(&run);
    return 0;
}
