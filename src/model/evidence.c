#include "model/evidence.h"

const struct evidence_definition evidence_terms[EVIDENCE_COUNT] = {
    [EVIDENCE_NONE] = {"none", "no suspect"},
    [EVIDENCE_UNCHANGED] = {"unchanged", "its blocks are still as they were, and the process grew"},
    [EVIDENCE_LINKED] = {"linked", "its blocks have changed only by a link, and the process grew"},
    [EVIDENCE_WEAK] = {"weak", "the evidence is weak, since its blocks may be in use or reused"},
    [EVIDENCE_LARGE] = {"large", "its large blocks lie where the heap grew, and have not changed"},
    [EVIDENCE_COUNTED] = {"counted", "its blocks pile up and are not freed"},
    [EVIDENCE_REALLOC_GROWTH] = {"swelling", "it makes no more blocks, but ever larger ones"},
    [EVIDENCE_SAMPLED] = {"sampled", "those of its blocks that were traced are not freed"},
    [EVIDENCE_SCANNED] = {"scanned", "scans found its blocks among those that grow"},
    [EVIDENCE_REWRITTEN] =
        {"rewritten", "it allocated where the blocks that grow lie, which have changed since"},
    [EVIDENCE_TOUCHED] = {"touched", "it was the first to write to the memory that grows"},
    [EVIDENCE_MAPPED] = {"mapped", "it mapped the memory that grows"},
    [EVIDENCE_NO_STACK] = {"no_stack", "scans measured these blocks, and the probes saw none made"},
};
