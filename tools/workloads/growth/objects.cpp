// Scenarios whose memory is allocated deep inside the C++ library's templates.
#include <malloc.h>
#include <memory>
#include <vector>

#include "growth.h"

// ---- One vector that is only appended to. It is too large to double within most runs. ----

struct Measurement {
    long time;
    double values[4];
};

static std::vector<Measurement> measurements;

SITE void record_measurement(long now)
{
    measurements.push_back({now, {1, 2, 3, static_cast<double>(between(0, 1000))}});
    count_held(__func__, sizeof(Measurement));
}

static void vector(long now)
{
    for (long n = due(now, 10000); n > 0; n--)
        record_measurement(now);
    if (is_healthy && due(now, 1)) {
        count_held("record_measurement",
                   -static_cast<long>(measurements.size() * sizeof(Measurement)));
        measurements.clear();
    }
}

// ---- Objects that own each other, and so are lost together with their buffers. ----

// Counts the blocks that open_channel allocates.
template <typename T> struct Counted {
    using value_type = T;

    Counted() = default;
    template <typename Other> explicit Counted(const Counted<Other> & /* other */)
    {
    }

    T *allocate(size_t count)
    {
        return static_cast<T *>(hold("open_channel", std::allocator<T>().allocate(count)));
    }

    void deallocate(T *block, size_t count)
    {
        count_held("open_channel", -static_cast<long>(malloc_usable_size(block)));
        std::allocator<T>().deallocate(block, count);
    }
};

struct Endpoint {
    std::shared_ptr<Endpoint> peer;
    std::vector<char, Counted<char>> greeting;
};

SITE void open_channel(bool is_closed)
{
    auto client = std::allocate_shared<Endpoint>(Counted<Endpoint>());
    auto server = std::allocate_shared<Endpoint>(Counted<Endpoint>());

    client->greeting.resize(between(40, 1500), 'c');
    client->peer = server;
    server->peer = client;
    if (is_closed)
        server->peer.reset();
}

static void cycle(long now)
{
    for (long n = due(now, 2000); n > 0; n--)
        open_channel(is_healthy || between(1, 8) > 1);
}

const struct scenario object_scenarios[] = {
    {"vector", vector, 1, 110, nullptr, nullptr},
    {"cycle", cycle, 4, 10, nullptr, nullptr},
    {},
};
