#include "analysis/answer.h"

bool answer_is_of_whole_scope(const struct answer *answer)
{
    return answer->selection->scope && answer->selection->any_view &&
           metrics[answer->profile->metric].is_heap;
}

void answer_scope_profiles(const struct answer *answer, struct profile out[SCOPE_VIEW_COUNT])
{
    struct profile_request request = answer->profile->request;

    for (size_t i = 0; i < SCOPE_VIEW_COUNT; i++) {
        request.view = scope_views[i];
        if (answer->selection->any_weight)
            request.weight = views[request.view].weight;
        profile_build(answer->aggregator, &request, &out[i]);
    }
}

enum period answer_marks_period(const struct answer *answer)
{
    return answer->selection->from.kind == MOMENT_UNSET ? PERIOD_RUN : PERIOD_SELECTED;
}
