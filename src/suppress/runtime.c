/* Valgrind and heaptrack have the target call __libc_freeres. We run nothing in it, so we go by who
 * allocated. The lists are given in docs/ci.md. */
#include "runtime.h"
#include "pattern.h"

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

/* Names are without the underscores and the __GI_ that glibc's inner ones start with. */
// clang-format off

/* These hand nothing to the program and call none of its code, so they count anywhere in a stack.
 * That finds them where the runtime is linked statically. */
static const char *const keepers[] = {
    /* The buffers of streams. A stream that is never closed still leaks its FILE. */
    "^IO_file_doallocate$", "^IO_wfile_doallocate$", "^std::ios_base::sync_with_stdio(",
    /* Locales, translations and character sets. */
    "^setlocale$", "^textdomain$", "^bindtextdomain$", "^bind_textdomain_codeset$", "^dcigettext$",
    "^nl_find_locale$", "^gconv_load_conf$", "^gconv_find_shlib$", "^wcsmbs_load_conv$",
    /* Time zones. */
    "^tzset$", "^tzset_internal$", "^tz_convert$", "^mktime$",
    /* The name services' functions that are not reentrant. */
    "^getpwnam$", "^getpwuid$", "^getgrnam$", "^getgrgid$", "^gethostbyname$", "^gethostbyname2$",
    "^gethostbyaddr$", "^getservbyname$", "^getprotobyname$",
    /* The environment, the lists of handlers, and messages. */
    "^setenv$", "^putenv$", "^add_to_environ$", "^cxa_atexit$", "^new_exitfn$", "^register_atfork$",
    "^pthread_setspecific$", "^dlerror$", "^strerror_l$",
    /* What the loader does in a program that has one. */
    "^dl_allocate_tls", "^dl_non_dynamic_init$", "^GLOBAL__sub_I_eh_alloc.cc$", NULL};

/* These count only if no other code than the runtime's lies between them and the allocation. */
static const char *const inner_keepers[] = {
    "^nss_database_", "^nss_module_", "^nss_action_", "^nss_*lookup", "^resolv_context_",
    "^resolv_conf_", "^res_vinit$", "^res_context_send$", "^set_binding_values$",
    "^dlerror_run$", NULL};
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

    if (!strncmp(name, inner, strlen(inner)))
        name += strlen(inner);
    return name + strspn(name, "_");
}

bool runtime_keeps(const struct catalog *catalog, const struct stack *stack)
{
    struct calls calls = {0};
    bool kept = false, in_libraries = true;

    catalog_calls(catalog, stack, &calls);
    array_each (call, &calls.list) {
        const struct module *module = catalog_module_of(catalog, call);
        const char *file = module ? basename(module->path) : "";
        const char *name = plain_name(catalog_name(catalog, call->source.function));
        bool is_loader = is_among(loaders, file);

        in_libraries = in_libraries && (is_loader || is_among(libraries, file));
        /* The loader has blocks of its own, and runs the constructors of the runtime. */
        kept = is_among(keepers, name) ||
               (in_libraries && (is_loader || is_among(inner_keepers, name)));
        if (kept)
            break;
    }
    array_free(&calls.list);
    return kept;
}

bool runtime_hides(const struct catalog *catalog, const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct location *location = &catalog->locations.items[stack->locations[i] - 1];
        const struct module *module = catalog_module(catalog, location->module);

        if (!module || !pattern_matches("^libc.so", basename(module->path)))
            return false;
        if (!location->named)
            return true;
    }
    return false;
}
