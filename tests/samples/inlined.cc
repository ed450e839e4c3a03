// Nested inlined calls, a template, and a function that gcc splits into hot and cold parts.
#include <stdlib.h>

namespace shop
{
template <typename Item> inline __attribute__((always_inline)) Item *reserve(int count)
{
    return static_cast<Item *>(calloc(count, sizeof(Item)));
}

inline __attribute__((always_inline)) long *restock(int count)
{
    long *shelf = reserve<long>(count + 1);
    if (!shelf)
        abort();
    shelf[count] = rand();
    return shelf;
}

__attribute__((noinline)) long *order(int count, const char *label)
{
    return restock(count + *label) + 1;
}
} // namespace shop

int main(int count, char **words)
{
    return shop::order(count, words[0]) == shop::restock(count);
}
