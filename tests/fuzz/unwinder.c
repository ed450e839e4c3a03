/* The host unwinder. The input is a file's unwind data, and its end is also the stack. */
#include "tests/fuzz/fuzz.h"
#include "trace/unwind/finish.h"

#define STACK 0x7000000
#define WALKS 16

static int put_row(void *context, uint32_t index, const struct unwind_row *row)
{
    (void)context, (void)row;
    REQUIRE(index < MAX_UNWIND_ROWS);
    return 0;
}

static int put_page(void *context, uint64_t key, const struct unwind_page *page)
{
    (void)context, (void)key, (void)page;
    return 0;
}

static void remove_page(void *context, uint64_t key)
{
    (void)context, (void)key;
}

/* Raw bytes would seldom point anywhere, so most words are bent towards the code or the stack. */
static uint64_t plausible(uint64_t word, const struct exec_mapping *code)
{
    uint64_t mixed = hash_bytes(&word, sizeof(word), 0);

    if (mixed % 8 < 5)
        return code->start + mixed / 8 % (code->end - code->start);
    return mixed % 8 < 7 ? STACK + (mixed & (MIN_PAGE_SIZE - 8)) : word;
}

static void walk_from(struct unwind_tables *tables, const struct layout *layout,
                      const struct stack_copy *copy, size_t word)
{
    const __u64 *words = copy->pages.items[0]->words + word;
    struct stack_event *stack = memory_new(1, sizeof(*stack));

    memcpy(stack->walk.registers, words, sizeof(stack->walk.registers));
    stack->walk.registers[REGISTER_SP] = STACK + 8 * word;
    stack->walk.ip = words[DWARF_REGISTERS];
    stack->walk.known = (1U << DWARF_REGISTERS) - 1;
    stack->trampoline = words[0];
    stack->hijacked[0] = (struct hijacked_return){.slot = words[1], .address = words[2]};
    unwind_finish(tables, layout, true, copy, stack);
    REQUIRE(stack->walk.depth <= MAX_FRAMES && stack->walk.ending < STACK_ENDING_COUNT);
    free(stack);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct loaded_module module = {.id = 1, .object = input_object(data, size), .users = 1};
    struct exec_mapping code = {.module = &module};
    struct stack_page_event page = {.address = STACK}, *pages[] = {&page};
    struct stack_copy copy = {.pages = {pages, 1, 1}};
    struct layout layout = {0};

    if (module.object)
        object_code_range(module.object, &code.start, &code.end);
    if (code.start < code.end && size >= sizeof(page.words)) {
        struct unwind_tables *tables = unwind_tables_new(&(struct unwind_sink){
            .put_row = put_row, .put_page = put_page, .remove_page = remove_page});

        memcpy(page.words, data + size - sizeof(page.words), sizeof(page.words));
        for (size_t i = 0; i < COUNT_OF(page.words); i++)
            page.words[i] = plausible(page.words[i] + i, &code);
        layout_add(&layout, &code, 0);
        for (size_t i = 0; i < WALKS; i++)
            walk_from(tables, &layout, &copy, i * DWARF_REGISTERS);
        layout_free(&layout);
        unwind_tables_free(tables);
    }
    object_release(module.object);
    return 0;
}
