/* Valgrind and heaptrack have the target call __libc_freeres. We run nothing in it, so we go by who
 * allocated. The lists are given in docs/reference/leak-check.md. */
#include "analysis/leak_check/runtime_stacks.h"
#include "analysis/suppress/pattern.h"

#include <string.h>

static const char *const loaders[] = {"^ld-linux", "^ld-2.*.so$", NULL};

static const char *const libraries[] = {"^libc.so",
                                        "^libc-2.*.so$",
                                        "^libpthread*.so",
                                        "^libdl.so",
                                        "^libdl-2.*.so$",
                                        "^libresolv*.so",
                                        "^libnss_*.so",
                                        "^ld-musl-",
                                        "^libstdc++.so",
                                        "^libgcc_s.so",
                                        NULL};

struct keeper {
    const char *pattern;
    enum keeping keeping;
    /* It counts only if no other code than the runtime's lies between it and the allocation. The
     * others hand nothing to the program and call none of its code, so they count anywhere in a
     * stack. That finds them where the runtime is linked statically. */
    bool is_inner;
};

/* Of those in a stack, the first in this list holds. Names are without the underscores and the
 * __GI_ that glibc's inner ones start with. */
// clang-format off
static const struct keeper keepers[] = {
    /* Once for the process, or for a file of the system. */
    {"^gconv_load_conf$", KEEPS_ONCE, false}, {"^gconv_find_shlib$", KEEPS_ONCE, false},
    {"^dl_non_dynamic_init$", KEEPS_ONCE, false}, {"^GLOBAL__sub_I_eh_alloc.cc$", KEEPS_ONCE, false},
    {"^std::ios_base::sync_with_stdio(", KEEPS_ONCE, false},
    /* The loader. */
    {"^dl_allocate_tls", KEEPS_THREADS, false}, {"^tls_get_addr", KEEPS_THREAD_DATA, true},
    {"^dl_map_object_deps$", KEEPS_ONCE, true}, {"^dl_new_object$", KEEPS_HANDLES, true},
    /* The buffers of streams. A stream that is never closed also leaks its FILE. */
    {"^IO_file_doallocate$", KEEPS_BUFFERS, false}, {"^IO_wfile_doallocate$", KEEPS_BUFFERS, false},
    /* The environment, the lists of handlers, and text domains. */
    {"^setenv$", KEEPS_ENTRIES, false}, {"^putenv$", KEEPS_ENTRIES, false},
    {"^add_to_environ$", KEEPS_ENTRIES, false}, {"^register_atfork$", KEEPS_ENTRIES, false},
    {"^textdomain$", KEEPS_ENTRIES, false}, {"^bindtextdomain$", KEEPS_ENTRIES, false},
    {"^bind_textdomain_codeset$", KEEPS_ENTRIES, false}, {"^set_binding_values$", KEEPS_ENTRIES, true},
    {"^cxa_atexit$", KEEPS_HANDLES, false}, {"^new_exitfn$", KEEPS_HANDLES, false},
    {"^pthread_setspecific$", KEEPS_HANDLES, false},
    /* libgcc sorts the unwind data of a static program at its first exception. */
    {"^Unwind_Find_FDE$", KEEPS_HANDLES, false},
    /* Locales and translations. A catalog bounds its messages, but nothing bounds the names. */
    {"^nl_make_l10nflist$", KEEPS_LOOKUPS, true}, {"^dcigettext$", KEEPS_ONCE, false},
    {"^setlocale$", KEEPS_LOOKUPS, false}, {"^nl_find_locale$", KEEPS_LOOKUPS, false},
    {"^wcsmbs_load_conv$", KEEPS_SETUP, false},
    /* Time zones. */
    {"^tzset$", KEEPS_SETUP, false}, {"^tzset_internal$", KEEPS_SETUP, false},
    {"^tz_convert$", KEEPS_SETUP, false}, {"^mktime$", KEEPS_SETUP, false},
    /* The name services. The reentrant functions, first, write into the caller's buffer. */
    {"^getpwnam_r$", KEEPS_SETUP, true}, {"^getpwuid_r$", KEEPS_SETUP, true},
    {"^getgrnam_r$", KEEPS_SETUP, true}, {"^getgrgid_r$", KEEPS_SETUP, true},
    {"^gethostbyname*_r$", KEEPS_SETUP, true}, {"^gethostbyaddr_r$", KEEPS_SETUP, true},
    {"^getservbyname_r$", KEEPS_SETUP, true}, {"^getprotobyname_r$", KEEPS_SETUP, true},
    {"^getpwnam$", KEEPS_SETUP, false}, {"^getpwuid$", KEEPS_SETUP, false},
    {"^getgrnam$", KEEPS_SETUP, false}, {"^getgrgid$", KEEPS_SETUP, false},
    {"^gethostbyname$", KEEPS_SETUP, false}, {"^gethostbyname2$", KEEPS_SETUP, false},
    {"^gethostbyaddr$", KEEPS_SETUP, false}, {"^getservbyname$", KEEPS_SETUP, false},
    {"^getprotobyname$", KEEPS_SETUP, false}, {"^nss_database_", KEEPS_SETUP, true},
    {"^nss_module_", KEEPS_SETUP, true}, {"^nss_action_", KEEPS_SETUP, true},
    {"^nss_*lookup", KEEPS_SETUP, true}, {"^resolv_context_", KEEPS_SETUP, true},
    {"^resolv_conf_", KEEPS_SETUP, true}, {"^res_vinit$", KEEPS_SETUP, true},
    {"^res_context_send$", KEEPS_SETUP, true},
    /* Messages, and whatever else dlopen and its kin allocate. */
    {"^dlerror$", KEEPS_HANDLES, false}, {"^strerror_l$", KEEPS_HANDLES, false},
    {"^dlerror_run$", KEEPS_LOOKUPS, true},
};
// clang-format on

static bool is_among(const char *const *patterns, const char *text)
{
    while (*patterns && !pattern_matches(*patterns, text))
        patterns++;
    return *patterns != NULL;
}

static const char *plain_name(const char *name)
{
    static const char inner[] = "__GI_";

    if (text_starts_with(name, inner))
        name += strlen(inner);
    return name + strspn(name, "_");
}

enum keeping runtime_keeping(const struct catalog *catalog, const struct stack *stack)
{
    enum keeping otherwise = KEEPS_NOTHING;
    size_t first = COUNT_OF(keepers);
    struct calls calls = {0};
    bool in_libraries = true;

    catalog_calls(catalog, stack, &calls);
    array_each (call, &calls.list) {
        const struct catalog_module *module = catalog_module_of(catalog, call);
        const char *file = module ? basename(module->path) : "";
        const char *name = plain_name(catalog_name(catalog, call->source.function));
        bool is_loader = is_among(loaders, file);

        in_libraries = in_libraries && (is_loader || is_among(libraries, file));
        for (size_t i = 0; i < first; i++)
            if ((in_libraries || !keepers[i].is_inner) && pattern_matches(keepers[i].pattern, name))
                first = i;
        /* The loader has blocks of its own, and runs the constructors of the runtime. Without
         * names, any of its blocks may be a handle. */
        if (in_libraries && is_loader && otherwise != KEEPS_HANDLES)
            otherwise =
                catalog->locations.items[call->location - 1].named ? KEEPS_LOOKUPS : KEEPS_HANDLES;
    }
    array_free(&calls.list);
    return first < COUNT_OF(keepers) ? keepers[first].keeping : otherwise;
}

bool runtime_starts_thread(const struct catalog *catalog, const struct stack *stack)
{
    struct calls calls = {0};
    bool found = false;

    catalog_calls(catalog, stack, &calls);
    array_each (call, &calls.list)
        found |= pattern_matches("^pthread_create",
                                 plain_name(catalog_name(catalog, call->source.function)));
    array_free(&calls.list);
    return found;
}

bool runtime_hides(const struct catalog *catalog, const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct location *location = &catalog->locations.items[stack->locations[i] - 1];
        const struct catalog_module *module = catalog_module(catalog, location->module);
        const char *file = module ? basename(module->path) : "";

        if (!pattern_matches("^libc.so", file) && !is_among(loaders, file))
            return false;
        if (!location->named)
            return true;
    }
    return false;
}
