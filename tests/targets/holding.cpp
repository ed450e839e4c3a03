/* Holds COUNT elements in each of many structures, under roots with known names. */
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <semaphore.h>
#include <unordered_map>
#include <vector>

#include "marks.h"

constexpr int COUNT = 1000;

struct node {
    node *left, *right;
};

// NOLINTBEGIN(misc-non-private-member-variables-in-classes): only their layout matters.
namespace shop
{
struct Receipt {
    virtual ~Receipt() = default;
    long total[5] = {};
};

struct Order {
    virtual ~Order() = default;
    std::unique_ptr<Receipt> receipt = std::make_unique<Receipt>();
};

struct Customer {
    virtual ~Customer() = default;
    std::unique_ptr<Order> order = std::make_unique<Order>();
    long number[8] = {};
};
} // namespace shop
// NOLINTEND(misc-non-private-member-variables-in-classes)

struct element {
    long words[8];
};

node *plain_list, *ring, *mixed_list, *plain_tree, **hash_table, *first_owner, *second_owner;
node **mixed_table, *true_holder, *reused_chunk, *by_last_word;
std::list<long> *standard_list;
std::map<long, long> *standard_map;
std::unordered_map<long, long> *standard_hash;
std::deque<element> *standard_deque;
shop::Customer *customers[COUNT];

static sem_t ready;

static node *new_node(size_t size, node *left = nullptr, node *right = nullptr)
{
    node *made = static_cast<node *>(malloc(size));

    memset(made, 0, malloc_usable_size(made));
    *made = {left, right};
    return made;
}

static node *new_list(int length, size_t size)
{
    node *head = nullptr;

    while (length--)
        head = new_node(size, head);
    return head;
}

static node *new_tree(int count)
{
    return count ? new_node(80, new_tree(count / 2), new_tree(count - 1 - count / 2)) : nullptr;
}

SITE void build_plain(void)
{
    plain_list = new_list(COUNT, 48);
    plain_tree = new_tree(COUNT);
    first_owner = second_owner = new_list(COUNT, 112);
    for (size_t i = 0; i < COUNT; i++)
        mixed_list = new_node(32 + i * 7919 % 23 * 16, mixed_list);

    hash_table = static_cast<node **>(calloc(COUNT / 5, sizeof(node *)));
    for (int i = 0; i < COUNT / 5; i++)
        hash_table[i] = new_list(i % 2 ? 2 : 8, 64);

    mixed_table = static_cast<node **>(calloc(20 * COUNT, sizeof(node *)));
    for (size_t i = 0; i < 60 * COUNT; i++)
        mixed_table[i / 3] = new_node(32 + i * i % 997 % 40 * 16, mixed_table[i / 3]);

    node *last = ring = new_list(COUNT, 96);
    for (; last->left; last = last->left)
        last->left->right = last;
    last->left = ring;
    ring->right = last;
    *static_cast<node **>(map_private(PAGE)) = new_list(COUNT + 2, 160);
}

/* Where glibc's links point when the next chunk is free. */
static node *last_word(node *block)
{
    return reinterpret_cast<node *>(reinterpret_cast<char *>(block) + malloc_usable_size(block) -
                                    sizeof(void *));
}

/* The stale link is the shorter way to the list. */
SITE void build_stale_link(void)
{
    node *list = new_list(COUNT, 176);

    true_holder = new_node(192, new_node(208, list));
    reused_chunk = new_node(224, last_word(list));
    by_last_word = new_node(240, last_word(new_list(COUNT, 256)));
}

SITE void build_standard(void)
{
    standard_list = new std::list<long>(COUNT);
    standard_map = new std::map<long, long>;
    standard_hash = new std::unordered_map<long, long>(2 * COUNT);
    standard_deque = new std::deque<element>(COUNT);
    for (long i = 0; i < COUNT; i++) {
        (*standard_map)[i * 7919 % COUNT] = i;
        (*standard_hash)[i * 7919] = i;
        customers[i] = new shop::Customer;
    }
}

static void *hold_on_stack(void *unused)
{
    node *volatile list = new_list(COUNT + 1, 128);

    pthread_setname_np(pthread_self(), "cashier");
    scrub();
    sem_post(&ready);
    while (list)
        pause();
    return unused;
}

int main()
{
    sem_init(&ready, 0, 0);
    build_plain();
    build_standard();
    build_stale_link();
    start_thread(hold_on_stack, nullptr);
    sem_wait(&ready);
    scrub();
    await_test();
    _exit(0);
}
