/* A copy of the tables that say which methods and bytecodes a compiled method's code stands for. */
#pragma once

#include "runtime/hotspot/hotspot.h"
#include "runtime/hotspot/walker.h"

struct nmethod {
    uint64_t method; /* the outermost */
    uint64_t code_start;
    uint64_t frame_complete; /* where the prologue ends */
    /* The addresses of methods and classes, then the scopes, then a `PcDesc` for each call and
     * safepoint. */
    uint8_t *tables;
    uint32_t scopes;
    uint32_t pcs;
    uint32_t size;
};

/* One of the methods that are active at an instruction. */
struct nmethod_scope {
    uint64_t method;
    uint32_t index;  /* of its bytecode */
    uint32_t caller; /* the scope that it was inlined into, or 0 */
};

/* For the blob that the walker has just found. Returns false with nothing to free. */
bool nmethod_read(const struct hotspot *jvm, const struct hotspot_walker *walker,
                  struct nmethod *out);
/* The innermost scope at a return address, or 0. An instruction between two calls or safepoints is
 * taken to be of the later one, since the compilers record nothing else by default. */
uint32_t nmethod_scope_at(const struct hotspot *jvm, const struct nmethod *nmethod,
                          uint64_t address, bool is_interrupted);
bool nmethod_scope_read(const struct hotspot *jvm, const struct nmethod *nmethod, uint32_t scope,
                        struct nmethod_scope *out);
void nmethod_free(struct nmethod *nmethod);
