/* Valgrind and heaptrack have the target call __libc_freeres. We run nothing in it, so we go by who
 * allocated: only the innermost calls count, up to the first that is not the runtime's. The lists
 * are given in docs/ci.md. */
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

/* Without the underscores and the __GI_ that glibc's inner names start with. */
static const char *const keepers[] = {
    /* The buffers of streams. A stream that is never closed still leaks its FILE. */
    "^IO_file_doallocate$", "^IO_wfile_doallocate$", "^std::ios_base::sync_with_stdio(",
    /* Locales, translations and character sets. */
    "^setlocale$", "^nl_find_locale$", "^nl_load_locale", "^textdomain$", "^bindtextdomain$",
    "^bind_textdomain_codeset$", "^set_binding_values$", "^dcigettext$", "^gconv_load_conf$",
    "^gconv_read_conf$", "^gconv_load_cache$", "^gconv_find_shlib$", "^wcsmbs_load_conv$",
    /* Time zones. */
    "^tzset$", "^tzset_internal$", "^tz_convert$", "^tzfile_read$", "^mktime$",
    /* Name services, and the results of their functions that are not reentrant. */
    "^nss_database_", "^nss_module_", "^nss_action_", "^nss_lookup", "^resolv_context_",
    "^resolv_conf_", "^res_vinit$", "^getpwnam$", "^getpwuid$", "^getgrnam$", "^getgrgid$",
    "^gethostbyname$", "^getservbyname$", "^getprotobyname$",
    /* The environment, and the lists of handlers. */
    "^setenv$", "^putenv$", "^add_to_environ$", "^cxa_atexit$", "^new_exitfn$", "^register_atfork$",
    "^pthread_setspecific$", "^dlerror$", "^dlerror_run$", "^strerror_l$",
    /* What the loader does in any other program, in one that is linked statically. */
    "^dl_allocate_tls", "^dl_non_dynamic_init$", "^GLOBAL__sub_I_eh_alloc.cc$", NULL};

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
        const char *name = catalog_name(catalog, call->source.function);
        bool is_loader = is_among(loaders, file);

        in_libraries &= is_loader || is_among(libraries, file);
        /* In a static program the runtime is known only by its names, which C reserves. */
        if (!in_libraries && (*name != '_' || is_loader))
            break;
        /* The loader's own blocks, and those of the constructors of the runtime's libraries. */
        kept = is_loader || is_among(keepers, plain_name(name));
        if (kept)
            break;
    }
    array_free(&calls.list);
    return kept;
}
