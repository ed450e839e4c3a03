/* The readers of a JVM's structures. The input damages a sound JVM: each four bytes are a place in
 * it, and a number for that place. The damage comes before its tables are read, or after. */
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/page_cache.h"
#include "runtime/hotspot/walker.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/fake_jvm.h"

#define WALKS 8
#define STEPS 64

static struct fake_jvm fake;

/* Raw bytes would seldom point anywhere, so most numbers become addresses. */
static void damage(const uint8_t *data, size_t size)
{
    for (; size >= 4; data += 4, size -= 4) {
        size_t place = (data[0] | data[1] << 8) % (sizeof(fake.bytes) - 8);
        uint64_t number = data[2] | (data[3] & 0x3fU) << 8;

        if (data[3] >> 6 == 0)
            fake.bytes[place] = data[2];
        else
            fake_put(&fake, FAKE_BASE + place / 8 * 8, uint64_t,
                     data[3] >> 6 == 1 ? -number : FAKE_BASE + number);
    }
}

static uint64_t plausible(uint64_t *random)
{
    static const uint64_t places[] = {FAKE_INTERPRETER, FAKE_CODE,  FAKE_CODE,  FAKE_STUB_CODE,
                                      FAKE_CALL_RETURN, FAKE_STACK, FAKE_OUTER, FAKE_INNER};
    uint64_t number = random_next(random), place = places[number % COUNT_OF(places)];

    number /= COUNT_OF(places);
    if (place == FAKE_STACK)
        return place + number % 200 * 8;
    return place >= FAKE_CACHE && place != FAKE_CALL_RETURN ? place + number % 72 : place;
}

static void walk_and_name(const struct hotspot *jvm, struct java_names *names, uint64_t *random)
{
    static struct walk walk;
    struct page_cache *cache = page_cache_new(&fake.memory);
    struct hotspot_walker walker = {&cache->memory, &fake.memory, &walk,
                                    .state.layout = jvm->layout};
    struct java_frames frames = {0};

    walk = (struct walk){.ip = plausible(random), .known = ALL_REGISTERS, .interrupted = true};
    for (size_t i = 0; i < DWARF_REGISTERS; i++)
        walk.registers[i] = plausible(random);
    walk.registers[REGISTER_SP] = FAKE_STACK + random_next(random) % 32 * 8;
    for (int step = 0; step < STEPS && hotspot_has_code_at(&jvm->layout, walk.ip); step++) {
        uint64_t sp = walk.registers[REGISTER_SP];

        if (!hotspot_walker_step(&walker))
            break;
        REQUIRE(walk.registers[REGISTER_SP] >= sp);
    }
    for (uint32_t i = 0; i < walk.depth; i++) {
        if (TAG_OF(walk.frames[i]) == TAG_SKIPPED)
            continue;
        java_names_of(names, jvm, &cache->memory, walk.frames[i], &frames);
        array_each (frame, &frames.list)
            REQUIRE(!frame->function || strlen(frame->function) > 0);
    }
    array_free(&frames.list);
    free(cache);
}

static void read_regions(uint64_t *random)
{
    struct jvm_roots roots = {.heap_start = 24, .heap_words = 32};
    struct jvm_regions regions = {0};

    for (size_t i = 0; i < JVM_ROOTS; i++)
        roots.addresses[i] = FAKE_STATICS + random_next(random) % 8 * 8;
    jvm_regions_read(&roots, 0, &fake.memory, &regions);
    array_each (region, &regions.list)
        REQUIRE(region->start < region->end && part_is_of_jvm(region->part));
    array_free(&regions.list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t random = size;
    size_t early = size && *data % 2 ? size / 8 * 4 : 0;
    struct java_names names = {0};

    fake_jvm_init(&fake);
    for (uint64_t at = FAKE_STACK; at < FAKE_TABLE; at += 8)
        fake_put(&fake, at, uint64_t, plausible(&random));
    damage(data, early);

    struct hotspot jvm = fake_jvm_learn(&fake);
    REQUIRE(early || jvm.stage == HOTSPOT_RUNNING);
    damage(data + early, size - early);
    for (int i = 0; jvm.stage == HOTSPOT_RUNNING && i < WALKS; i++)
        walk_and_name(&jvm, &names, &random);
    read_regions(&random);
    java_names_free(&names);
    hotspot_free(&jvm);
    return 0;
}
