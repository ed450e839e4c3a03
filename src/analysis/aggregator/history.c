#include "analysis/aggregator/history.h"
#include "model/cohort.h"

static struct cohort as_cohort(const struct stack_history *history,
                               const struct sliced_time *sliced, size_t index)
{
    return (struct cohort){sliced->slices[index].epochs, history->slices[index].born.seen};
}

/* Frees whose births span several slices come out of those that hold such blocks. */
static void take_across(struct stack_history *history, const struct sliced_time *sliced,
                        struct epoch_range born, struct seen_amount amount)
{
    struct cohort_split split = {.freed = {born, amount.seen}};
    double selected =
        range_share(born, (struct epoch_range){sliced->slices->epochs.first, UINT32_MAX});

    for (size_t i = 0; i < sliced->count; i++)
        cohort_split_offer(&split, as_cohort(history, sliced, i));
    for (size_t i = 0; split.candidates > 0 && i < sliced->count; i++) {
        double own = cohort_split_candidates(&split, as_cohort(history, sliced, i), ALL_EPOCHS);

        seen_amount_add(&history->slices[i].born, amount, -selected * own / split.candidates);
    }
}

void history_move(struct stack_history *history, const struct sliced_time *sliced,
                  struct epoch_range born, struct seen_amount amount, int sign)
{
    size_t index = sliced->count - 1;

    while (index && sliced->slices[index].epochs.first > born.last)
        index--;
    if (sliced->slices[index].epochs.first <= born.first)
        seen_amount_add(&history->slices[index].born, amount, sign);
    else if (sign < 0)
        take_across(history, sliced, born, amount);
    else
        for (size_t i = 0; i <= index; i++)
            seen_amount_add(&history->slices[i].born, amount,
                            range_share(born, sliced->slices[i].epochs));
}

void history_add(struct stack_history *sum, const struct stack_history *term)
{
    for (size_t i = 0; i < MOST_SLICES; i++) {
        seen_amount_add(&sum->slices[i].born, term->slices[i].born, 1);
        seen_amount_add(&sum->slices[i].change, term->slices[i].change, 1);
        sum->slices[i].surviving += term->slices[i].surviving;
    }
}
