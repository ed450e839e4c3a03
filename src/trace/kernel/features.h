/* What this kernel can do, and which of that MEMTRACE_WITHOUT forbids. */
#pragma once

#include "base/base.h"
#include "shared.h"

/* name, name in MEMTRACE_WITHOUT */
#define FEATURES(X)                                 \
    X(FEATURE_BTF, "btf")                           \
    X(FEATURE_MULTI_LINKS, "multi-links")           \
    X(FEATURE_TRACEFS, "tracefs")                   \
    X(FEATURE_FENTRY, "fentry")                     \
    X(FEATURE_MAPPING_SEARCHES, "mapping-searches") \
    X(FEATURE_VMA_LOOKUPS, "vma-lookups")           \
    X(FEATURE_MOVED_PROBES, "moved-probes")         \
    X(FEATURE_KERNEL_WALKS, "kernel-walks")

enum feature {
    FEATURES(AS_ENUM) FEATURE_COUNT
};

/* tracefs only stands in for multi links, and counts as missing beside them. */
struct features {
    bool has[FEATURE_COUNT];
};

/* Tries each feature, except those that the environment variable MEMTRACE_WITHOUT lists. Fails with
 * -EPERM when we may not use BPF, since a refusal does not say what the kernel has. */
int features_probe(struct features *out, struct error *error);
