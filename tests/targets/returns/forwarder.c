/* A wrapper of the C library's allocator, whose functions all end in a jump. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C library's names.
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* Only unwind data shows that a variable points to a function. */
#ifndef HAS_HOOK
#define HAS_HOOK 1
#endif

static volatile size_t calls;

/* To another file, by name. */
void *realloc(void *ptr, size_t size)
{
    calls++;
    return __libc_realloc(ptr, size);
}

void free(void *ptr)
{
    __libc_free(ptr);
}

/* To the function that it hides, through a pointer. */
void *malloc(size_t size)
{
    static void *(*next)(size_t);

    if (!next)
        next = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    return next(size);
}

/* Through a hook that removes itself and starts the call again, as in glibc before 2.34. */
static void *first_calloc(size_t count, size_t size);
void *(*volatile calloc_hook)(size_t, size_t) = HAS_HOOK ? first_calloc : NULL;

__attribute__((noipa)) void *calloc(size_t nmemb, size_t size)
{
    void *(*hook)(size_t, size_t) = calloc_hook;

    return hook ? hook(nmemb, size) : __libc_calloc(nmemb, size);
}

static void *first_calloc(size_t count, size_t size)
{
    calloc_hook = NULL;
    return calloc(count, size);
}

/* Through a pointer whose target nothing shows. */
static void *(*volatile chosen)(size_t);

static void *take_page(size_t size)
{
    void *block = __libc_malloc(size + 4096);

    calls++;
    return block;
}

__attribute__((constructor)) static void choose(void)
{
    chosen = take_page;
}

void *valloc(size_t size)
{
    return chosen(size);
}

#ifdef HAS_IFUNC
static void *(*choose_at_load(void))(size_t)
{
    return take_page;
}

void *pvalloc(size_t size) __attribute__((ifunc("choose_at_load")));
#endif
