// One of the many shared libraries of a large C++ program: a thousand functions with unwind data.
#include <array>
#include <cstddef>
#include <utility>

template <size_t Number> int *make(int seed)
{
    int *block = new int[Number + 1];

    block[Number] = seed;
    return block;
}

template <size_t... Numbers> constexpr auto table_of(std::index_sequence<Numbers...>) noexcept
{
    return std::array<int *(*)(int), sizeof...(Numbers)>{make<Numbers>...};
}

extern const auto makers = table_of(std::make_index_sequence<1000>());
