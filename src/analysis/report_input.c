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

struct diagnosis input_diagnosis(const struct report_input *input)
{
    struct profile_request request = input->profile->request;
    struct profile leaks;

    if (request.view != VIEW_LEAKS)
        request = (struct profile_request){
            .view = VIEW_LEAKS, .pid = request.pid, .suppressions = request.suppressions};
    profile_build(input->aggregator, &request, &leaks);

    struct diagnosis diagnosis = leaks.diagnosis;
    leaks.diagnosis = (struct diagnosis){0};
    profile_free(&leaks);
    return diagnosis;
}

enum period input_marks_period(const struct report_input *input)
{
    return input->selection->from.kind == MOMENT_UNSET ? PERIOD_RUN : PERIOD_SELECTED;
}

bool input_gives_shares(const struct report_input *input, const struct profile *profile)
{
    return profile_has_only_shares(profile) && !input->facts.keeps_vague_sizes;
}

int64_t share_in_ppm(double part, double whole)
{
    return whole > 0 ? whole_number(1e6 * part / whole) : 0;
}
