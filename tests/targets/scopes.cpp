// Functions to be measured as scopes.
#include <csetjmp>
#include <iterator>
#include <pthread.h>

#include "target.h"

#define PLAIN extern "C" OWN_FRAME

#if __has_attribute(optimize)
#define TAIL_CALLS __attribute__((optimize("optimize-sibling-calls")))
#else
#define TAIL_CALLS
#endif

static void *volatile sink;

// NOLINTBEGIN(bugprone-macro-parentheses): it takes the star for a product.
#define MAKER(name)               \
    PLAIN void *name(size_t size) \
    {                             \
        return malloc(size);      \
    }
// NOLINTEND(bugprone-macro-parentheses)

MAKER(make_kept)
MAKER(make_handed_out)
MAKER(make_scratch)
MAKER(make_late)
MAKER(make_inner)
MAKER(make_outside)

PLAIN void release(void *block)
{
    free(block);
}

PLAIN void use_scratch(size_t size)
{
    void *blocks[3];

    for (void *&block : blocks)
        block = make_scratch(size);
    for (void *block : blocks)
        release(block);
}

// Its highest moment has the scratch blocks and the kept one, but neither of the last two.
PLAIN void *handle(int number, void *given)
{
    sink = make_kept(100);
    use_scratch(1000 * static_cast<size_t>(number));
    release(make_late(10));
    release(given);
    return make_handed_out(200);
}

// Call 7 goes highest.
SITE void requests()
{
    static const int numbers[] = {1, 2, 3, 4, 5, 6, 50, 8, 9, 10};

    for (int number : numbers) {
        void *result = handle(number, make_outside(40));

        if (number % 2)
            release(result);
    }
}

PLAIN void inner()
{
    sink = make_inner(7);
}

PLAIN void outer()
{
    sink = make_kept(100);
    inner();
    inner();
    sink = make_kept(100);
}

SITE void nesting()
{
    for (int i = 0; i < 5; i++)
        outer();
    inner();
}

// NOLINTNEXTLINE(misc-no-recursion): that is the case.
PLAIN void descend(int depth)
{
    sink = make_kept(10);
    if (depth > 1)
        descend(depth - 1);
    sink = make_late(1);
}

SITE void recursion()
{
    descend(300);
    sink = make_outside(1);
}

static void *serve(void *)
{
    for (int i = 0; i < 200; i++)
        release(handle(1, nullptr));
    return nullptr;
}

SITE void concurrency()
{
    pthread_t threads[8];

    for (pthread_t &thread : threads)
        REQUIRE(!pthread_create(&thread, nullptr, serve, nullptr));
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
}

enum way_out {
    BY_THROWING,
    BY_JUMPING,
    BY_JUMPING_UNSEEN, // through no function that could be probed
    BY_EXITING
};

static std::jmp_buf landing;
static void *unseen_landing[5];

PLAIN void bail_out(way_out way)
{
    sink = make_kept(100);
    if (way == BY_THROWING)
        throw 1;
    if (way == BY_JUMPING)
        std::longjmp(landing, 1); // NOLINT(cert-err52-cpp): that is the case.
    if (way == BY_JUMPING_UNSEEN)
        __builtin_longjmp(unseen_landing, 1);
    pthread_exit(nullptr);
}

// The padding keeps what happens after the way out from overwriting the scope's return address.
PLAIN void enter_deeply(way_out way)
{
    volatile char padding[16384];

    padding[0] = 0;
    bail_out(way);
    padding[1] = padding[0];
}

// From deeper in the stack than the scope was, and without writing to what it left there.
PLAIN void allocate_deeply()
{
    volatile char padding[65536];

    padding[0] = 0;
    sink = make_outside(1 + padding[0]);
}

static void *exit_in_scope(void *)
{
    bail_out(BY_EXITING);
    return nullptr;
}

SITE void escapes()
{
    pthread_t thread;

    allocate_deeply();
    for (volatile int i = 0; i < 10; i = i + 1) {
        try {
            enter_deeply(BY_THROWING);
        } catch (int) {
            allocate_deeply();
        }
        if (!setjmp(landing)) // NOLINT(cert-err52-cpp)
            enter_deeply(BY_JUMPING);
        allocate_deeply();
    }
    // Nothing is allocated between these.
    for (volatile int i = 0; i < 10; i = i + 1) {
        if (!setjmp(landing)) // NOLINT(cert-err52-cpp)
            bail_out(BY_JUMPING);
    }
    REQUIRE(!pthread_create(&thread, nullptr, exit_in_scope, nullptr));
    pthread_join(thread, nullptr);
}

SITE void unseen_escapes()
{
    for (volatile int i = 0; i < 10; i = i + 1) {
        if (!__builtin_setjmp(unseen_landing))
            enter_deeply(BY_JUMPING_UNSEEN);
        sink = make_outside(1);
        if (!__builtin_setjmp(unseen_landing))
            enter_deeply(BY_JUMPING_UNSEEN);
        allocate_deeply();
    }
    // Nothing is allocated between these.
    for (volatile int i = 0; i < 10; i = i + 1) {
        if (!__builtin_setjmp(unseen_landing))
            bail_out(BY_JUMPING_UNSEEN);
    }
    sink = make_outside(1);
}

// It ends in a jump to free.
PLAIN TAIL_CALLS void end_in_free(way_out)
{
    free(make_kept(100));
}

PLAIN TAIL_CALLS void end_in_inner(way_out)
{
    sink = make_kept(100);
    inner();
}

PLAIN void bystander(way_out)
{
    sink = make_outside(1);
}

// All of them get the same stack pointer and return address.
SITE void dispatch()
{
    static void (*volatile const steps[])(way_out) = {bail_out, bystander, end_in_free, bystander,
                                                      end_in_inner};
    static volatile size_t step;

    for (step = 0; step < 10 * std::size(steps); step = step + 1) {
        if (!__builtin_setjmp(unseen_landing))
            steps[step % std::size(steps)](BY_JUMPING_UNSEEN);
    }
}

PLAIN TAIL_CALLS void *end_in_malloc(size_t size)
{
    return malloc(size);
}

PLAIN TAIL_CALLS void *end_in_realloc(void *block, size_t size)
{
    return realloc(block, size);
}

PLAIN TAIL_CALLS void *end_in_new(size_t size)
{
    return operator new(size);
}

SITE void wrappers()
{
    for (int i = 0; i < 10; i++) {
        sink = end_in_realloc(end_in_malloc(100), 2000);
        sink = end_in_realloc(nullptr, 30);
        sink = end_in_new(400);
        sink = make_outside(1);
    }
}

struct module {
    long serial;
    const char *name;
};

PLAIN void execute(const module *module, int size)
{
    REQUIRE(module->name);
    sink = make_kept(static_cast<size_t>(size));
}

SITE void modules()
{
    static const module tracker = {1, "tracker"}, calorimeter = {2, "calorimeter"};

    for (int i = 0; i < 4; i++) {
        execute(&tracker, 10);
        execute(&calorimeter, 300);
        execute(&tracker, 20);
    }
}

SITE void sizes()
{
    static volatile size_t too_much = static_cast<size_t>(1) << 60;

    for (int i = 0; i < 10; i++)
        sink = make_kept(1024);
    for (int i = 0; i < 5; i++)
        sink = make_kept(1025);
    release(make_scratch(3 << 20));
    sink = make_late(5 << 20);
    REQUIRE(!make_outside(too_much));
}

int main(int, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(requests), SCENARIO(nesting),        SCENARIO(recursion), SCENARIO(concurrency),
        SCENARIO(escapes),  SCENARIO(modules),        SCENARIO(sizes),     SCENARIO(dispatch),
        SCENARIO(wrappers), SCENARIO(unseen_escapes), END_OF_SCENARIOS,
    };

    return play(argv, scenarios);
}
