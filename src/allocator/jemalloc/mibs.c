/* A MIB has the position of each part of a name among its siblings, which changes between versions.
 * The tree is constant data without a symbol, so it is found by its shape. A node's children are an
 * array of named nodes, or one indexed node. That has only a function, which takes a number and
 * returns a nameless node: so the function's code has that node's address. */
#include "allocator/jemalloc/mibs.h"

#include "binary/elf/loaded_data.h"

#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NODES 8192
#define MAX_CHILDREN 256
#define MAX_NAME_BYTES 64
#define MAX_SEARCHED_BYTES (256ULL << 20)
/* Of the places that look like a node, in the whole file. */
#define MAX_GUESSES (1U << 16)
#define SEARCH_WORDS 8192
#define FIRST_NAME "version"

/* The words of jemalloc's ctl_named_node_t. An indexed node has its function in the second. */
enum {
    IS_NAMED,
    NAME,
    CHILD_COUNT,
    CHILDREN,
    HANDLER,
    NODE_WORDS
};

#define NODE_BYTES (NODE_WORDS * sizeof(uint64_t))

struct node {
    char name[MAX_NAME_BYTES];
    uint32_t first; /* of its children */
    uint32_t count;
    bool is_indexed; /* it has one child, which stands for every number */
};

struct mib_names {
    ARRAY(struct node) nodes; /* the root first */
};

struct reader {
    struct loaded_data data;
    struct code *code;
    struct mib_names *names;
    unsigned guesses;
};

static bool read_node(const struct reader *reader, uint64_t address, uint64_t words[NODE_WORDS],
                      char name[MAX_NAME_BYTES])
{
    return loaded_data_read_words(&reader->data, address, words, NODE_WORDS) &&
           words[IS_NAMED] == 1 && words[CHILD_COUNT] <= MAX_CHILDREN &&
           loaded_data_read_text(&reader->data, words[NAME], name, MAX_NAME_BYTES);
}

/* The root is one, and so is what an indexed node's function returns. */
static bool is_nameless_node(struct reader *reader, uint64_t address, uint64_t words[NODE_WORDS])
{
    char name[MAX_NAME_BYTES];

    return address % sizeof(uint64_t) == 0 && object_segment_at(reader->data.object, address) &&
           ++reader->guesses <= MAX_GUESSES && read_node(reader, address, words, name) && !*name &&
           words[CHILD_COUNT] && !words[HANDLER];
}

static uint64_t node_returned_by(struct reader *reader, uint64_t address)
{
    const struct decoded_function *function = code_function_at(reader->code, address);
    uint64_t words[NODE_WORDS];

    if (!function)
        return 0;
    array_each (instruction, &function->instructions) {
        if (++reader->guesses > MAX_GUESSES)
            break;
        if (instruction->takes_target && is_nameless_node(reader, instruction->target, words))
            return instruction->target;
        if (instruction->immediate && is_nameless_node(reader, instruction->immediate, words))
            return instruction->immediate;
    }
    return 0;
}

/* What cannot be read stays without a name or children. */
static void fill_node(struct reader *reader, size_t index, uint64_t address, unsigned depth)
{
    struct node node = {.first = reader->names->nodes.count};
    uint64_t words[NODE_WORDS], child[NAME + 1];

    if (!read_node(reader, address, words, node.name))
        return;
    if (words[CHILD_COUNT] && depth < MAX_MIB && node.first + words[CHILD_COUNT] <= MAX_NODES &&
        loaded_data_read_words(&reader->data, words[CHILDREN], child, COUNT_OF(child))) {
        node.is_indexed = !child[IS_NAMED];
        node.count = node.is_indexed ? 1 : words[CHILD_COUNT];
        if (node.is_indexed)
            words[CHILDREN] = node_returned_by(reader, child[NAME]);
    }
    reader->names->nodes.items[index] = node;
    for (uint32_t i = 0; i < node.count; i++)
        array_add(&reader->names->nodes);
    for (uint32_t i = 0; i < node.count; i++)
        fill_node(reader, node.first + i, words[CHILDREN] + i * NODE_BYTES, depth + 1);
}

static bool is_root(struct reader *reader, uint64_t address)
{
    uint64_t words[NODE_WORDS];
    char name[MAX_NAME_BYTES];

    return is_nameless_node(reader, address, words) &&
           read_node(reader, words[CHILDREN], words, name) && strcmp(name, FIRST_NAME) == 0;
}

static uint64_t find_root_in(struct reader *reader, const GElf_Shdr *section)
{
    uint64_t *words = memory_new(SEARCH_WORDS, sizeof(*words)), root = 0;
    uint64_t total = section->sh_size > MAX_SEARCHED_BYTES ? 0 : section->sh_size / sizeof(*words);

    for (uint64_t done = 0; !root && done < total; done += SEARCH_WORDS - NODE_WORDS) {
        size_t count = total - done < SEARCH_WORDS ? total - done : SEARCH_WORDS;

        if (!object_read(reader->data.object, section->sh_offset + done * sizeof(*words), words,
                         count * sizeof(*words)))
            break;
        for (size_t i = 0; !root && i + NODE_WORDS <= count; i++) {
            uint64_t address = section->sh_addr + (done + i) * sizeof(*words);

            if (words[i + IS_NAMED] == 1 && words[i + CHILD_COUNT] - 1 < MAX_CHILDREN &&
                !words[i + HANDLER] && is_root(reader, address))
                root = address;
        }
    }
    free(words);
    return root;
}

static uint64_t find_root(struct reader *reader)
{
    static const char *const sections[] = {".data.rel.ro", ".rodata"};
    Elf *elf = object_elf(reader->data.object);
    uint64_t root = 0;
    GElf_Shdr header;

    for (size_t i = 0; !root && i < COUNT_OF(sections); i++)
        if (gelf_getshdr(section_named(elf, sections[i]), &header))
            root = find_root_in(reader, &header);
    elf_end(elf);
    return root;
}

struct mib_names *mib_names_read(const struct object *object, struct code *code)
{
    struct reader reader = {.data = loaded_data_open(object), .code = code};
    uint64_t root = find_root(&reader);

    if (root) {
        reader.guesses = 0;
        reader.names = memory_new(1, sizeof(*reader.names));
        array_add(&reader.names->nodes);
        fill_node(&reader, 0, root, 0);
    }
    loaded_data_close(&reader.data);
    return reader.names;
}

void mib_names_free(struct mib_names *names)
{
    if (names)
        array_free(&names->nodes);
    free(names);
}

/* NULL if there is none. `node` may be NULL too. */
static const struct node *child_of(const struct mib_names *names, const struct node *node,
                                   uint64_t part)
{
    if (!node || (!node->is_indexed && part >= node->count))
        return NULL;
    return &names->nodes.items[node->first + (node->is_indexed ? 0 : part)];
}

struct mib_start mib_start_of(const struct mib_names *names, const char *name)
{
    const struct node *node = names ? names->nodes.items : NULL;
    struct mib_start start = {0};

    while (node && *name && start.length < COUNT_OF(start.parts)) {
        size_t length = strcspn(name, ".");
        const struct node *parent = node;

        node = NULL;
        for (uint32_t i = 0; !node && i < parent->count; i++) {
            const struct node *child = child_of(names, parent, i);

            if (strlen(child->name) == length && memcmp(child->name, name, length) == 0) {
                node = child;
                start.parts[start.length++] = i;
            }
        }
        name += length + (name[length] == '.');
    }
    return node && !*name ? start : (struct mib_start){0};
}

char *mib_name(const struct mib_names *names, const uint64_t *mib, size_t length)
{
    const struct node *node = names ? names->nodes.items : NULL;
    char *text = memory_new(length + 1, MAX_NAME_BYTES), *end = text;

    for (size_t i = 0; i < length; i++) {
        node = child_of(names, node, mib[i]);
        if (i)
            *end++ = '.';
        if (node && *node->name)
            end = stpcpy(end, node->name);
        else
            end += snprintf(end, MAX_NAME_BYTES, "%llu", (unsigned long long)mib[i]);
    }
    return text;
}
