// The heap at the exit, in requested bytes:   old    with NEW
//   steady, through two inlinable calls       1000   1000
//   cloned                                    2000   2000
//   grower                                    3000   9000
//   shrinker                                  8000   4000
//   removed                                   5000
//   added                                            7000
#include <cstdlib>

#define OWN_FRAME __attribute__((noinline))

static void *volatile kept;

namespace store
{
static inline void inner(size_t size)
{
    kept = malloc(size);
}

static inline void outer(size_t size)
{
    inner(size);
    kept = nullptr;
}

OWN_FRAME void steady(size_t size)
{
    outer(size);
    kept = nullptr;
}
} // namespace store

// The optimizer drops the second parameter, in a copy with a suffix.
OWN_FRAME static void cloned(size_t size, int)
{
    kept = malloc(size);
}

#define SITE(name)                              \
    extern "C" OWN_FRAME void name(size_t size) \
    {                                           \
        kept = malloc(size);                    \
        kept = const_cast<char *>(#name);       \
    }

SITE(grower)
SITE(shrinker)
SITE(removed)
SITE(added)

int main(int count, char **)
{
    store::steady(1000);
    cloned(2000, count);
#ifdef NEW
    grower(4000);
    grower(5000);
    shrinker(4000);
    added(7000);
#else
    grower(3000);
    shrinker(8000);
    removed(5000);
#endif
    kept = nullptr;
    return 0;
}
