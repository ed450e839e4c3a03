#include "analysis/report_input.h"

bool input_is_of_whole_scope(const struct report_input *input)
{
    return input->selection->scope && input->selection->any_view &&
           metrics[input->profile->metric].is_heap;
}

void input_scope_profiles(const struct report_input *input, struct profile out[SCOPE_VIEW_COUNT])
{
    struct profile_request request = input->profile->request;

    for (size_t i = 0; i < SCOPE_VIEW_COUNT; i++) {
        request.view = scope_views[i];
        if (input->selection->any_weight)
            request.weight = views[request.view].weight;
        profile_build(input->aggregator, &request, &out[i]);
    }
}

enum period input_marks_period(const struct report_input *input)
{
    return input->selection->from.kind == MOMENT_UNSET ? PERIOD_RUN : PERIOD_SELECTED;
}
