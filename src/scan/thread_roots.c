#include "scan/thread_roots.h"

#include "process/register_sampler.h"

/* Each takes two descriptors. The threads beyond get their turn in a later pass. */
#define MOST_SAMPLERS 128

struct sampled_thread {
    struct image_thread thread;
    struct register_sampler *sampler;
};

static void ask_some(struct thread_roots *threads, struct heap_reading *reading, bool were_sampled)
{
    for (size_t i = 0; i < reading->layout.hidden_registers.count; i++) {
        const struct image_thread *thread = &reading->image->threads.items[i];

        if (!reading->layout.hidden_registers.items[i] ||
            threads->samplers.count == MOST_SAMPLERS ||
            (table_find(&threads->sampled, (uint64_t)thread->id) != NULL) != were_sampled)
            continue;

        struct register_sampler *sampler = register_sampler_open(thread->id);
        if (sampler)
            *array_add(&threads->samplers) = (struct sampled_thread){*thread, sampler};
    }
}

void thread_roots_ask(struct thread_roots *threads, struct heap_reading *reading)
{
    threads->sampled.value_size = sizeof(bool);
    ask_some(threads, reading, false);
    ask_some(threads, reading, true);
}

static void hold_words(struct heap_reading *reading, const struct image_thread *thread,
                       const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t block = block_list_find(&reading->graph.blocks, words[i]);

        if (block != NO_BLOCK && !(reading->graph.nodes[block].flags & BLOCK_HELD))
            holders_hold(&reading->holders, block, roots_of_thread(&reading->roots, thread));
    }
}

void thread_roots_take(struct thread_roots *threads, struct heap_reading *reading)
{
    uint64_t words[MOST_SAMPLED_REGISTERS];

    array_each (asked, &threads->samplers) {
        for (size_t count; (count = register_sampler_read(asked->sampler, words));) {
            hold_words(reading, &asked->thread, words, count);
            table_put(&threads->sampled, (uint64_t)asked->thread.id);
        }
        register_sampler_close(asked->sampler);
    }
    threads->samplers.count = 0;
    reading->hidden_registers = 0;
    for (size_t i = 0; i < reading->layout.hidden_registers.count; i++) {
        const struct image_thread *thread = &reading->image->threads.items[i];

        image_thread_words(thread, words);
        hold_words(reading, thread, words, THREAD_WORDS);
        if (!table_find(&threads->sampled, (uint64_t)thread->id))
            reading->hidden_registers += reading->layout.hidden_registers.items[i];
    }
}

void thread_roots_free(struct thread_roots *threads)
{
    array_each (asked, &threads->samplers)
        register_sampler_close(asked->sampler);
    array_free(&threads->samplers);
    table_free(&threads->sampled);
}
