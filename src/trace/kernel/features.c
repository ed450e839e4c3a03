#include "trace/kernel/features.h"

#include "process/privileges.h"
#include "trace/kernel/tracefs.h"
#include "trace/kernel/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AS_NAME(feature, name) name,
/* The last two change nothing. They are accepted because users' scripts can hold them. */
static const char *const names[] = {FEATURES(AS_NAME) "session-links", "return-probes"};

static int load_empty_program(enum bpf_prog_type type, int attach_type, uint32_t function)
{
    static const struct bpf_insn return_zero[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
                .attach_btf_id = function);

    return bpf_prog_load(type, NULL, "GPL", return_zero, COUNT_OF(return_zero), &options);
}

/* Hardened kernels refuse such programs, even to root. */
static bool has_fentry(const struct btf *types)
{
    int function = types ? btf__find_by_name_kind(types, "down_write_killable", BTF_KIND_FUNC) : -1;
    int program = function < 0 ? -1
                               : load_empty_program(BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY,
                                                    (uint32_t)function);

    return program >= 0 && !close(program);
}

/* A kernel that knows the link type gets as far as finding that "/" is no regular file. One whose
 * pid filter covers every thread (Linux 6.10 and its backports) refuses a negative pid first. */
static bool has_multi_links(void)
{
    uint64_t offset = 0;
    struct probe_link link = {load_empty_program(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0),
                              true, getpid()};
    struct link_sites root = {.path = "/", .offsets = &offset, .count = 1};
    struct descriptors none = {0};

    if (link.program < 0)
        return false;

    bool known = probe_links_create(link, &root, &none) == -EBADF;
    link.pid = -1;
    bool covers_threads = probe_links_create(link, &root, &none) == -EINVAL;
    descriptors_close(&none);
    close(link.program);
    return known && covers_threads;
}

static bool has_tracefs(void)
{
    struct tracefs tracefs;

    if (tracefs_open(&tracefs))
        return false;
    tracefs_close(&tracefs);
    return true;
}

static int read_exclusions(struct features *features, struct error *error)
{
    const char *list = getenv("MEMTRACE_WITHOUT");

    for (size_t i = 0; i < FEATURE_COUNT; i++)
        features->has[i] = true;
    while (list && *list) {
        size_t length = strcspn(list, ","), i = 0;

        while (i < COUNT_OF(names) && (strncmp(names[i], list, length) != 0 || names[i][length]))
            i++;
        if (i < FEATURE_COUNT) {
            features->has[i] = false;
        } else if (i == COUNT_OF(names)) {
            error_set(error, -EINVAL, "MEMTRACE_WITHOUT names no feature `%.*s`", (int)length,
                      list);
            return error_remedy(error, -EINVAL,
                                "unset it, or see docs/internals/architecture.md for the names");
        }
        list += length + (list[length] == ',');
    }
    return 0;
}

int features_probe(struct features *out, struct error *error)
{
    bool *has = out->has;
    int result = read_exclusions(out, error);
    if (result)
        return result;

    int program = load_empty_program(BPF_PROG_TYPE_KPROBE, 0, 0);
    if (program == -EPERM || program == -EACCES) {
        error_set(error, -EPERM, "cannot load BPF programs: permission denied");
        return error_remedy(error, -EPERM, "%s",
                            geteuid() ? BPF_DENIED_REMEDY
                                      : "run it outside any container, or give that CAP_SYS_ADMIN; "
                                        "kernel lockdown also forbids tracing");
    }
    if (program < 0) {
        error_set(error, program, "cannot load BPF programs: %s", strerror(-program));
        return error_remedy(error, program, "use a kernel with CONFIG_BPF_EVENTS, 6.1 or later");
    }
    close(program);

    has[FEATURE_BTF] = has[FEATURE_BTF] && access("/sys/kernel/btf/vmlinux", R_OK) == 0;
    has[FEATURE_MULTI_LINKS] = has[FEATURE_MULTI_LINKS] && has_multi_links();
    has[FEATURE_TRACEFS] = has[FEATURE_TRACEFS] && !has[FEATURE_MULTI_LINKS] && has_tracefs();

    struct btf *types = btf__load_vmlinux_btf();
    has[FEATURE_FENTRY] = has[FEATURE_FENTRY] && has_fentry(types);
    has[FEATURE_MAPPING_SEARCHES] =
        has[FEATURE_MAPPING_SEARCHES] && types &&
        btf__find_by_name_kind(types, "btf_trace_vm_unmapped_area", BTF_KIND_TYPEDEF) >= 0;
    btf__free(types);
    return 0;
}
