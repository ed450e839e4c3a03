// Functions in the shapes that an optimizing compiler gives them.
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define KEPT __attribute__((noipa))

volatile long sink;
int counter;
unsigned short shop_sale_semaphore __attribute__((section(".probes")));

extern "C" {
void outside(long);
__attribute__((cold)) void complain(long);

KEPT void nine(long, long, long, long, long, long, long, long, long last)
{
    sink = last;
}

static inline __attribute__((always_inline)) void folded_away(long value)
{
    sink = value;
}

void sometimes_inlined(long value)
{
    sink = value * 3;
}

static __attribute__((noinline)) void cloned(long unused, long value)
{
    sink = value;
}

KEPT void caller(long value)
{
    folded_away(value);
    sometimes_inlined(value);
    cloned(1, value);
    sink = 0;
}

KEPT long branchy(int kind, long value)
{
    switch (kind) {
    case 0:
        outside(1);
        return 5;
    case 1:
        return value * 7;
    case 2:
        sink = 2;
        return 9;
    case 3:
        complain(value);
        return sink;
    case 4:
        outside(4);
        break;
    case 5:
        return -value;
    }
    try {
        outside(value);
    } catch (int) {
        return 11;
    }
    return 0;
}

KEPT void leaves_by_pointer(void (*next)())
{
    next();
}

KEPT void sell(int count, const char *item)
{
    DTRACE_PROBE3(shop, sale, count, item, 42);
    outside(count);
    DTRACE_PROBE3(shop, sale, counter, item, 43);
}

static void (*pick())(long)
{
    return sometimes_inlined;
}
void chosen(long) __attribute__((ifunc("pick")));
}

namespace shop
{
struct Cart {
    Cart();
    virtual ~Cart();
    void add(int);
    void add(const char *);
};

KEPT Cart::Cart()
{
    sink = 1;
}
KEPT Cart::~Cart()
{
    sink = 2;
}
KEPT void Cart::add(int)
{
    sink = 3;
}
KEPT void Cart::add(const char *)
{
    sink = 4;
}
} // namespace shop
