/* Keeps the only pointer to a block in each of the places that its arguments name. When it goes on
 * it clears them all, so that a second scan can show that nothing else held the blocks.
 *
 * usage: hiding LIBRARY FILE [main_exits] PLACE... */
#include <dlfcn.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "marks.h"

/* A block that is alive must not pass for one more of the controls. */
#define BLOCK_BYTES CONTROL_BYTES

/* Each place is a function that stores a pointer, or NULL. */
typedef void place(void *block);

static void *library;
static const char *file_path;

/* ---- Globals, and pointers in other forms ---- */

static volatile struct {
    void *plain;
    uintptr_t interior, last_byte, low_tag, high_tag, top_byte;
} globals;

struct __attribute__((packed)) record {
    char kind[3];
    void *block;
    char rest[13];
};

static uintptr_t changed(void *block, uintptr_t addend)
{
    return block ? (uintptr_t)block + addend : 0;
}

SITE void global(void *block)
{
    globals.plain = block;
}

SITE void interior(void *block)
{
    globals.interior = changed(block, 56);
}

SITE void last_byte(void *block)
{
    globals.last_byte = changed(block, BLOCK_BYTES - 1);
}

SITE void low_tag(void *block)
{
    globals.low_tag = changed(block, 3);
}

SITE void high_tag(void *block)
{
    globals.high_tag = changed(block, 0xfffcUL << 48);
}

SITE void top_byte(void *block)
{
    globals.top_byte = changed(block, 0x5aUL << 56);
}

SITE void packed_global(void *block)
{
    static volatile struct record record __attribute__((aligned(8), used)) = {.kind = "abc"};

    record.block = block;
}

SITE void packed_block(void *block)
{
    static volatile struct record *record;

    record = record ? record : calloc(1, sizeof(*record));
    record->block = block;
}

SITE void library_global(void *block)
{
    ((place *)dlsym(library, "keep_in_global"))(block);
}

/* It frees a large array of pointers to other blocks, and keeps as many pointers into that. */
SITE void dangling(void *block)
{
    static void *volatile *volatile kept[200000];
    const size_t count = sizeof(kept) / sizeof(*kept);

    global(block);
    mallopt(M_MMAP_MAX, 0);

    void *volatile *array = malloc(count * sizeof(*array));
    for (size_t i = 0; i < count; i++) {
        array[i] = malloc(24);
        kept[i] = &array[1000];
    }
    free((void *)array);
}

/* ---- Mappings ---- */

static void store_in_page(void ***page, int flags, int file, int protection, void *block)
{
    *page = *page ? *page : map_memory(PAGE, flags, file);
    REQUIRE(!mprotect(*page, PAGE, PROT_READ | PROT_WRITE));
    (*page)[100] = block;
    REQUIRE(!mprotect(*page, PAGE, protection));
}

static int open_page(void)
{
    int file = open(file_path, O_RDWR | O_CREAT, 0600);

    REQUIRE(file >= 0 && !ftruncate(file, PAGE));
    return file;
}

#define MAPPED_PLACE(name, flags, file, protection)           \
    SITE void name(void *block)                               \
    {                                                         \
        static void **page;                                   \
        store_in_page(&page, flags, file, protection, block); \
    }

MAPPED_PLACE(anonymous, MAP_PRIVATE | MAP_ANONYMOUS, -1, PROT_READ | PROT_WRITE)
MAPPED_PLACE(read_only, MAP_PRIVATE | MAP_ANONYMOUS, -1, PROT_READ)
MAPPED_PLACE(no_access, MAP_PRIVATE | MAP_ANONYMOUS, -1, PROT_NONE)
MAPPED_PLACE(executable, MAP_PRIVATE | MAP_ANONYMOUS, -1, PROT_READ | PROT_EXEC)
MAPPED_PLACE(shared, MAP_SHARED | MAP_ANONYMOUS, -1, PROT_READ | PROT_WRITE)
MAPPED_PLACE(private_file, MAP_PRIVATE, open_page(), PROT_READ)
MAPPED_PLACE(shared_file, MAP_SHARED, open_page(), PROT_READ | PROT_WRITE)

/* The page keeps its contents, but is no longer in this process's page tables. */
SITE void shared_but_absent(void *block)
{
    static void **page;

    store_in_page(&page, MAP_SHARED | MAP_ANONYMOUS, -1, PROT_READ | PROT_WRITE, block);
    REQUIRE(!madvise(page, PAGE, MADV_DONTNEED));
}

/* The kernel lets no other process read the page. Without memfd_secret it is an ordinary one. */
SITE void secret(void *block)
{
    static void **page;

    if (!page) {
        int file = (int)syscall(SYS_memfd_secret, 0);

        page = file >= 0 && !ftruncate(file, PAGE) ? map_memory(PAGE, MAP_SHARED, file)
                                                   : map_private(PAGE);
    }
    page[100] = block;
}

/* Only one page is ever touched, far from both ends. */
SITE void sparse(void *block)
{
    static void **start;

    start = start ? start : map_memory(64UL << 30, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    start[(37UL << 30) / sizeof(*start) + 12345] = block;
}

/* The pointer has a page to itself, for the test to have swapped. */
SITE void swappable(void *block)
{
    static void **page;

    store_in_page(&page, MAP_PRIVATE | MAP_ANONYMOUS, -1, PROT_READ | PROT_WRITE, block);
    madvise(page, PAGE, MADV_PAGEOUT);
    say("page %lu", (unsigned long)page / PAGE);
}

SITE void epoll_data(void *block)
{
    static int poller, ends[2];
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = block};

    if (block)
        REQUIRE((poller = epoll_create1(0)) >= 0 && !pipe(ends));
    REQUIRE(!epoll_ctl(poller, block ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, ends[0], &event));
}

/* ---- Places that each thread has ---- */

static __thread void *volatile *stack_slot;
static __thread void *volatile per_thread;

SITE void stack(void *block)
{
    *stack_slot = block;
}

SITE void static_tls(void *block)
{
    per_thread = block;
}

SITE void dynamic_tls(void *block)
{
    ((place *)dlsym(library, "keep_in_tls"))(block);
}

/* glibc has the first 32 values in its record of the thread, and allocates room for the others. */
static pthread_key_t keys[40];

SITE void early_key(void *block)
{
    REQUIRE(!pthread_setspecific(keys[0], block));
}

SITE void late_key(void *block)
{
    REQUIRE(!pthread_setspecific(keys[39], block));
}

/* ---- Other threads and stacks ---- */

static void *volatile parcel;
static sem_t asked, answered;
static place *volatile errand;

SITE void *take_parcel(void)
{
    return __atomic_exchange_n(&parcel, NULL, __ATOMIC_SEQ_CST);
}

SITE void run_errand(void)
{
    errand(take_parcel());
}

static void *serve(void *unused)
{
    void *volatile slot = NULL;

    stack_slot = &slot;
    while (!sem_wait(&asked)) {
        run_errand();
        scrub();
        sem_post(&answered);
    }
    stack_slot = NULL;
    return unused;
}

static void in_other_thread(place *store, void *block)
{
    if (!errand)
        start_thread(serve, NULL);
    errand = store;
    parcel = block;
    sem_post(&asked);
    sem_wait(&answered);
}

static volatile int may_end, has_begun;
static int wakeup[2];

static void *spin(void *unused)
{
    void *block = take_parcel();

    scrub();
    has_begun = 1;
    while (!may_end)
        __asm__ volatile("" : "+r"(block));
    return unused;
}

/* `syscall` saves no register, so the pointer stays in one that the caller may rely on. */
static void *block_in_read(void *unused)
{
    void *block = take_parcel();
    char byte;

    scrub();
    has_begun = 1;
    syscall(SYS_read, wakeup[0], &byte, 1, 0, 0, 0);
    __asm__ volatile("" : "+r"(block));
    return unused;
}

static void *return_parcel(void *unused)
{
    (void)unused;
    has_begun = (int)gettid();
    return take_parcel();
}

static void hand_to_thread(pthread_t *thread, void *(*run)(void *), void *block)
{
    if (!block) {
        may_end = 1;
        REQUIRE(write(wakeup[1], "", 1) == 1 && !pthread_join(*thread, NULL));
        return;
    }
    parcel = block;
    has_begun = 0;
    *thread = start_thread(run, NULL);
    while (!has_begun)
        usleep(100);
}

SITE void running_register(void *block)
{
    static pthread_t thread;

    hand_to_thread(&thread, spin, block);
}

SITE void blocked_register(void *block)
{
    static pthread_t thread;

    hand_to_thread(&thread, block_in_read, block);
}

/* The thread has exited, and `pthread_join` would give the block. */
SITE void thread_result(void *block)
{
    static pthread_t thread;

    hand_to_thread(&thread, return_parcel, block);
    while (block && !syscall(SYS_tgkill, getpid(), has_begun, 0))
        usleep(100);
}

#define COROUTINE_BYTES (16 * PAGE)
static ucontext_t caller, callee;

SITE void suspend(void)
{
    void *volatile block = take_parcel();

    scrub();
    swapcontext(&callee, &caller);
    (void)block;
}

static void keep_in_coroutine(void *own_stack, void *block)
{
    memset(own_stack, 0, COROUTINE_BYTES);
    parcel = block;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = own_stack, .ss_size = COROUTINE_BYTES};
    makecontext(&callee, suspend, 0);
    swapcontext(&caller, &callee);
    memset(&caller, 0, sizeof(caller));
    memset(&callee, 0, sizeof(callee));
}

/* It has a guard page, as a thread's stack has. */
SITE void mapped_coroutine(void *block)
{
    static char *guard;

    guard = guard ? guard : map_private(PAGE + COROUTINE_BYTES);
    REQUIRE(!mprotect(guard, PAGE, PROT_NONE));
    keep_in_coroutine(guard + PAGE, block);
}

SITE void allocated_coroutine(void *block)
{
    static void *own_stack;

    own_stack = own_stack ? own_stack : malloc(COROUTINE_BYTES);
    keep_in_coroutine(own_stack, block);
}

static void *sleep_forever(void *unused)
{
    sem_post(&answered);
    while (pause())
        continue;
    return unused;
}

/* A thread runs on the top of a mapping, and the program keeps data below, in the same mapping. */
SITE void below_given_stack(void *block)
{
    static void **start;
    pthread_attr_t attributes;
    pthread_t thread;

    if (!start) {
        start = map_private(2 * MIB);
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, (char *)start + MIB, MIB);
        REQUIRE(!pthread_create(&thread, &attributes, sleep_forever, NULL));
        sem_wait(&answered);
    }
    start[1000] = block;
}

/* ---- The program ---- */

// clang-format off
#define PLACE(function) {#function, function, 0}
#define OF_EACH_THREAD(function) PLACE(function), {"other_" #function, function, 1}

static const struct named_place {
    const char *name;
    place *store;
    int is_in_other_thread;
} places[] = {
    PLACE(global), PLACE(interior), PLACE(last_byte), PLACE(low_tag), PLACE(high_tag),
    PLACE(top_byte), PLACE(packed_global), PLACE(packed_block), PLACE(library_global),
    PLACE(anonymous), PLACE(read_only), PLACE(no_access), PLACE(executable), PLACE(shared),
    PLACE(private_file), PLACE(shared_file), PLACE(shared_but_absent), PLACE(swappable),
    PLACE(secret), PLACE(dangling), PLACE(sparse),
    PLACE(epoll_data), OF_EACH_THREAD(stack), OF_EACH_THREAD(static_tls),
    OF_EACH_THREAD(dynamic_tls), OF_EACH_THREAD(early_key), OF_EACH_THREAD(late_key),
    PLACE(running_register), PLACE(blocked_register), PLACE(thread_result),
    PLACE(mapped_coroutine), PLACE(allocated_coroutine), PLACE(below_given_stack), {NULL, NULL, 0}};
// clang-format on

/* The block holds others, which are alive if it is. */
SITE void store(const char *name, int is_filled)
{
    const struct named_place *found = places;
    void **block = is_filled ? marked(name, BLOCK_BYTES) : NULL;

    for (int i = 0; block && i < 10; i++)
        block[i] = marked(name, 40);
    while (found->name && strcmp(found->name, name))
        found++;
    REQUIRE(found->store);
    if (found->is_in_other_thread)
        in_other_thread(found->store, block);
    else
        found->store(block);
}

static void *fill_and_clear(void *names)
{
    void *volatile slot = NULL;

    stack_slot = &slot;
    lose_controls();
    for (int is_filled = 1; is_filled >= 0; is_filled--) {
        for (char **name = names; *name; name++) {
            store(*name, is_filled);
            scrub();
        }
        await_test();
    }
    _exit(0);
}

int main(int count, char **arguments)
{
    REQUIRE(count > 3 && (library = dlopen(arguments[1], RTLD_NOW)) && !pipe(wakeup));
    file_path = arguments[2];
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++)
        REQUIRE(!pthread_key_create(&keys[i], NULL));
    if (strcmp(arguments[3], "main_exits"))
        fill_and_clear(arguments + 3);
    start_thread(fill_and_clear, arguments + 4);
    pthread_exit(NULL);
}
