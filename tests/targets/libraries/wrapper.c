/* An allocator that puts a header before the C library's blocks, and that walks the stack
 * from inside malloc as a sanitizer does. */
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#define HEADER 16

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C library's names.
void *__libc_malloc(size_t size);
void __libc_free(void *block);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *frames)
{
    (void)context;
    ++*(int *)frames;
    return _URC_NO_REASON;
}

size_t malloc_usable_size(void *block)
{
    return *(size_t *)((char *)block - HEADER);
}

__attribute__((noinline)) void *malloc(size_t size)
{
    char *block = __libc_malloc(size + HEADER);
    int frames = 0;

    /* This function, its caller, and the C library's start-up code. */
    _Unwind_Backtrace(count_frame, &frames);
    if (!block || frames < 4)
        abort();
    *(size_t *)block = size;
    return block + HEADER;
}

void free(void *ptr)
{
    if (ptr)
        __libc_free((char *)ptr - HEADER);
}

void *calloc(size_t nmemb, size_t size)
{
    return memset(malloc(nmemb * size), 0, nmemb * size);
}

void *realloc(void *ptr, size_t size)
{
    void *block = malloc(size);

    if (ptr)
        memcpy(block, ptr, malloc_usable_size(ptr) < size ? malloc_usable_size(ptr) : size);
    free(ptr);
    return block;
}
