// Allocates on command, and answers each line of its input with one of its own.
//
//   malloc THREADS PAIRS   malloc and free, 20 frames deep; answers the nanoseconds per pair
//   new THREADS PAIRS      the same with new and sized delete, or with another form in `works`
//   keep 1 BLOCKS          allocates blocks that stay live
//   trickle 1 0            starts a thread that allocates a little, all the time
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <map>
#include <new>
#include <string>
#include <thread>
#include <vector>

namespace
{
constexpr int depth = 20;
constexpr size_t block_size = 96;
constexpr std::align_val_t alignment{32};

void *volatile sink;

void malloc_pairs(long pairs)
{
    for (long i = 0; i < pairs; i++)
        free(malloc(block_size));
}

void new_pairs(long pairs)
{
    for (long i = 0; i < pairs; i++)
        operator delete(operator new(block_size), block_size);
}

void unsized_pairs(long pairs)
{
    for (long i = 0; i < pairs; i++)
        operator delete(operator new(block_size));
}

void array_pairs(long pairs)
{
    for (long i = 0; i < pairs; i++)
        operator delete[](operator new[](block_size));
}

void nothrow_pairs(long pairs)
{
    for (long i = 0; i < pairs; i++)
        operator delete(operator new(block_size, std::nothrow), block_size);
}

void aligned_pairs(long pairs)
{
    for (long i = 0; i < pairs; i++)
        operator delete(operator new(block_size, alignment), block_size, alignment);
}

void keep(long blocks)
{
    for (long i = 0; i < blocks; i++)
        sink = malloc(block_size);
}

void trickle()
{
    for (;;) {
        malloc_pairs(10);
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
}

// A function for each level, so that each frame needs an unwind rule of its own.
template <int Levels> __attribute__((noinline)) void descend(void (*work)(long), long amount)
{
    volatile long frame[4] = {amount};

    if constexpr (Levels > 1)
        descend<Levels - 1>(work, frame[0]);
    else
        work(frame[0]);
}

double nanoseconds_each(void (*work)(long), int thread_count, long amount)
{
    auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> threads(thread_count);

    for (auto &thread : threads)
        thread = std::thread(descend<depth>, work, amount);
    for (auto &thread : threads)
        thread.join();
    std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    return taken.count() / static_cast<double>(amount);
}
} // namespace

int main()
{
    const std::map<std::string, void (*)(long)> works = {
        {"malloc", malloc_pairs},
        {"new", new_pairs},
        {"new-unsized", unsized_pairs},
        {"new-array", array_pairs},
        {"new-nothrow", nothrow_pairs},
        {"new-aligned", aligned_pairs},
        {"keep", keep},
    };
    std::string command;
    int threads;
    long amount;

    std::cout << "ready" << std::endl;
    while (std::cin >> command >> threads >> amount) {
        double answer = 0;
        if (works.count(command))
            answer = nanoseconds_each(works.at(command), threads, amount);
        else if (command == "trickle")
            std::thread(trickle).detach();
        else
            return 2;
        std::cout << answer << std::endl;
    }
    return 0;
}
