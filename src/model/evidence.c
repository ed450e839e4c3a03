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
};
