#include "model/diagnosis.h"

#include <stdlib.h>

const struct term cause_terms[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = {NULL, "not known yet"},
    [CAUSE_NONE] = {"none", "no growth"},
    [CAUSE_LOST] = {"lost", "blocks that nothing points to"},
    [CAUSE_RETAINED] = {"retained", "blocks that something still holds"},
    [CAUSE_FRAGMENTATION] = {"fragmentation", "free memory that the allocator keeps"},
    [CAUSE_MAPPINGS] = {"mappings", "memory mapped outside the allocator"},
    [CAUSE_UNEXPLAINED] = {"unexplained", "something that this run could not attribute"},
};

const char *const confidence_names[CONFIDENCE_COUNT] = {"possible", "likely", "certain"};

void diagnosis_drop_next(struct diagnosis *diagnosis)
{
    if (!diagnosis->next)
        return;
    diagnosis->summary[diagnosis->finding_length] = '\0';
    free(diagnosis->next);
    diagnosis->next = NULL;
    diagnosis->next_view = NULL;
}

void diagnosis_clear(struct diagnosis *diagnosis)
{
    free(diagnosis->summary);
    free(diagnosis->next);
    *diagnosis = (struct diagnosis){0};
}
