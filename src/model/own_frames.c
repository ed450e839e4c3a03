#include "model/own_frames.h"
#include "model/python_library.h"
#include "model/short_name.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define JVM_MODULE "libjvm.so"

/* The lists hold shell patterns. */
// clang-format off
static const char *const runtime_modules[] = {
    "libc.so*", "libc-2.*", "libc.musl-*", "ld-linux*", "ld-2.*", "ld-musl-*", "libpthread[.-]*",
    "libdl[.-]*", "libm.so*", "libstdc++.so*", "libc++.so*", "libc++abi.so*", "libgcc_s.so*",
    "libstd-*.so", "libjemalloc*", "libtcmalloc*", "libmimalloc*", "\\[vdso]", NULL};

static const char *const runtime_sources[] = {
    "*/include/c++/*", "/usr/include/*/c++/*", "/usr/include/*bits/*", "/rustc/*", "/rust/deps/*",
    "/usr/src/rustc-*", "*/rustlib/src/*", NULL};

/* These find a runtime that is linked statically, and templates without debug information. */
static const char *const runtime_functions[] = {
    "std::*", "__gnu_cxx::*", "__cxxabiv1::*", "operator new*", "operator delete*", "__cxa_*",
    "_start", "__libc_*", "libc_start_main*", "start_thread", "clone", "clone3", "__clone*",
    "execute_native_thread_routine", "_IO_*", "_dl_*", "_int_*alloc", "sysmalloc*", "__rust_*",
    "__rdl_*", "__rustc*", "je_*", "_rjem_*", "tcmalloc::*", "mi_*alloc*", "_mi_*", "mmap", "mmap64",
    "__mmap*", "mremap", "sbrk", "brk", "posix_memalign", "aligned_alloc", "memalign",
    "pthread_create*", "__pthread_*", NULL};

/* A C++ program may have namespaces with these names. */
static const char *const rust_functions[] = {"alloc::*", "core::*", "hashbrown::*", NULL};

/* The JDK's classes, and the frames of its stubs. Its libraries have no version in their names. */
static const char *const java_library[] = {
    "java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*", "\\[*", NULL};
static const char *const java_modules[] = {
    JVM_MODULE, "libjli.so", "libjava.so", "libjimage.so", "libzip.so", "libnio.so", "libnet.so",
    "libextnet.so", "libverify.so", "libinstrument.so", "libmanagement*.so", "libj2*.so",
    "libjsvml.so", "libawt*.so", "libfontmanager.so", "libjavajpeg.so", "liblcms.so", NULL};

static const char *const wrapped_functions[] = {"malloc", "calloc", "realloc", "strdup", "strndup"};
// clang-format on

static bool is_among(const char *const *patterns, const char *text)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

bool module_is_runtime(const char *path)
{
    return is_among(runtime_modules, basename(path));
}

static const struct location *location_of(const struct catalog *catalog, const struct call *call)
{
    return &catalog->locations.items[call->location - 1];
}

/* By custom a wrapper has the name of what it wraps, after at most a library's prefix: xmalloc,
 * g_malloc0, PyMem_RawRealloc. */
static bool is_wrapper(const char *name)
{
    name += strspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(wrapped_functions); i++) {
        const char *word = strcasestr(name, wrapped_functions[i]);

        if (word && memchr(name, '_', word - name) == memrchr(name, '_', word - name))
            return !strchr(name, ':');
    }
    return false;
}

static bool is_runtime(const struct catalog *catalog, const struct call *call)
{
    const struct catalog_module *module = catalog_module_of(catalog, call);
    const char *file = catalog_name(catalog, call->source.file);
    const char *whole = catalog_name(catalog, call->source.function);
    enum frame_kind kind = location_of(catalog, call)->kind;

    /* The library compiles the methods of named tuples and data classes from text. */
    if (kind == FRAME_PYTHON)
        return !file || python_file_is_library(file) ||
               (!strcmp(file, "<string>") && (strstr(whole, "__") || !strcmp(whole, "<lambda>")));
    if (kind == FRAME_JAVA)
        return is_among(java_library, whole);
    if (kind != FRAME_NATIVE)
        return kind == FRAME_GAP;
    if (module && is_among(java_modules, basename(module->path)))
        return true;
    if ((module && (module_is_runtime(module->path) || strstr(module->path, "/lib-dynload/"))) ||
        (file && is_among(runtime_sources, file)))
        return true;

    char *name = call_short_name(catalog, call);
    bool is_cpp = *whole != '<' && strchr(whole, '(') && !strstr(whole, "<(");
    bool found = is_among(runtime_functions, name) || (!is_cpp && is_among(rust_functions, name));
    free(name);
    return found;
}

bool call_is_own(const struct catalog *catalog, const struct call *call)
{
    if (catalog_call_is_label(catalog, call) || catalog_call_is_kernel(catalog, call) ||
        is_runtime(catalog, call))
        return false;

    char *name = call_short_name(catalog, call);
    bool wraps = location_of(catalog, call)->named &&
                 frame_is_machine_code(location_of(catalog, call)->kind) && is_wrapper(name);
    free(name);
    return !wraps;
}

bool call_is_java(const struct catalog *catalog, const struct call *call)
{
    return location_of(catalog, call)->kind == FRAME_JAVA;
}

bool call_is_in_jvm(const struct catalog *catalog, const struct call *call)
{
    const struct catalog_module *module = catalog_module_of(catalog, call);

    return module && !strcmp(basename(module->path), JVM_MODULE);
}

static bool is_main(const struct catalog *catalog, const struct call *call)
{
    return !strcmp(catalog_name(catalog, call->source.function), "main");
}

const struct call *calls_leading(const struct catalog *catalog, const struct calls *calls)
{
    const struct call *unnamed = NULL, *any = NULL;

    array_each (call, &calls->list) {
        if (!any && !catalog_call_is_label(catalog, call))
            any = call;
        if (!call_is_own(catalog, call))
            continue;
        if (location_of(catalog, call)->named)
            return unnamed && is_main(catalog, call) ? unnamed : call;
        unnamed = unnamed ?: call;
    }
    return unnamed ?: any;
}

/* A stripped program's _start has no name, and Rust has a `main` that only calls its runtime. */
static bool only_calls_runtime(const struct catalog *catalog, const struct calls *calls, size_t at)
{
    const struct call *call = &calls->list.items[at];
    const char *callee = catalog_name(catalog, call[-1].source.function);

    if (at + 1 == calls->list.count && text_starts_with(callee, "__libc_start_main"))
        return true;
    return is_main(catalog, call) && text_starts_with(callee, "std::rt::lang_start");
}

size_t calls_startup_count(const struct catalog *catalog, const struct calls *calls)
{
    for (size_t left = calls->list.count; left; left--) {
        const struct call *call = &calls->list.items[left - 1];

        if (catalog_call_is_label(catalog, call) || catalog_call_is_kernel(catalog, call))
            break;
        if (!is_runtime(catalog, call) &&
            (left == 1 || !only_calls_runtime(catalog, calls, left - 1)))
            return calls->list.count - left;
    }
    return 0;
}

char *call_short_name(const struct catalog *catalog, const struct call *call)
{
    const struct location *location = location_of(catalog, call);
    const char *name = catalog_name(catalog, call->source.function);

    return location->kind == FRAME_NATIVE && location->named ? short_name_of_function(name)
                                                             : text_copy(name);
}

char *call_short_text(const struct catalog *catalog, const struct call *call)
{
    const char *file = catalog_name(catalog, call->source.file);
    char *name = call_short_name(catalog, call);

    if (!file || !call->source.line)
        return name;

    char *text = text_format("%s (%s:%u)", name, basename(file), call->source.line);
    free(name);
    return text;
}
