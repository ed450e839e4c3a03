#include "model/evidence.h"

const struct evidence_definition evidence_terms[EVIDENCE_COUNT] = {
    [EVIDENCE_NONE] = {"none", "no suspect"},
    [EVIDENCE_UNCHANGED] = {"unchanged", "contents unchanged, and memory grew"},
    [EVIDENCE_LINKED] = {"linked", "contents unchanged but for a link, and memory grew"},
    [EVIDENCE_WEAK] = {"weak",
                       "WEAK evidence: memory grew, but these blocks may be in use or reused"},
    [EVIDENCE_LARGE] = {"large", "large blocks found where the heap grew, unchanged since"},
    [EVIDENCE_COUNTED] = {"counted", "never freed"},
    [EVIDENCE_REALLOC_GROWTH] = {"swelling", "no more blocks, but ever larger ones"},
    [EVIDENCE_SAMPLED] = {"sampled", "sampled blocks never freed"},
    [EVIDENCE_SCANNED] = {"scanned", "scans found its blocks among those that grow"},
    [EVIDENCE_REWRITTEN] =
        {"rewritten", "it allocated where the blocks that grow lie, which have changed since"},
    [EVIDENCE_TOUCHED] = {"touched", "it was the first to write to the memory that grows"},
    [EVIDENCE_MAPPED] = {"mapped", "it mapped the memory that grows"},
    [EVIDENCE_NO_STACK] = {"no_stack", "scans measured these blocks, and the probes saw none made"},
};
