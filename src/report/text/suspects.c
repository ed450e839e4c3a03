#include "report/text/suspects.h"
#include "model/words.h"

struct sentences suspects_smallest_leaks(const struct leak_search *search)
{
    const char *const opening = "The smallest leak that this run could have seen:";
    struct words time = words_rough_seconds(search->seconds);
    struct sentences out = {0};

    if (search->blocks)
        out.items[out.count++] =
            words_of("%s %u blocks, spread over its %s.", opening, search->blocks, time.text);
    if (search->bytes > 0)
        out.items[out.count++] = words_of("%s about %s, spread over its %s.", opening,
                                          words_rough_bytes(search->bytes).text, time.text);
    if (!search->windowed)
        return out;
    out.items[out.count++] =
        search->one_in > 0
            ? words_of("%s about 1 allocation in %s, if memory grows with it.", opening,
                       words_rough_number(search->one_in).text)
            : words_of("%s none of small blocks; the windows saw too few allocations.", opening);
    if (search->large_blocks)
        out.items[out.count++] = words_of(
            "A steady leak of blocks of %s or more would show, however rare among the calls.",
            words_bytes(LARGE_BLOCK_BYTES).text);
    return out;
}

void suspects_print_verdict(FILE *out, const struct profile *profile)
{
    const struct leak_search *search = &profile->search;

    if (!search->judged) {
        fputs(search->stopped     ? "too little was recorded between starts and stops to tell\n"
              : search->too_short ? "the run is too short to tell\n"
                                  : "no heap was traced\n",
              out);
        return;
    }
    if (profile->entries.count) {
        fprintf(out, "%s, old and still growing\n",
                words_count((int64_t)profile->entries.count, "stack").text);
    } else if (profile->incomplete) {
        fputs("no verdict, since " CALLS_UNSEEN "\n"
              "  Those that were seen show no leak, but the others could hide one of any size.\n",
              out);
    } else {
        struct sentences smallest = suspects_smallest_leaks(search);

        fputs("no suspect\n", out);
        for (size_t i = 0; i < smallest.count; i++)
            fprintf(out, "  %s\n", smallest.items[i].text);
    }
    if (search->too_short)
        fprintf(out, "  Too %s to tell for %u of the %u processes.\n",
                search->stopped ? "little unbroken recording" : "short a time", search->too_short,
                search->too_short + search->judged);
    if (search->unattributed_rate > 0)
        fprintf(out,
                "  RSS grows by about %s/s, and the traced heap with it, but no stack was seen to "
                "grow\n"
                "  steadily enough to be blamed. --view live shows what holds it. Trace for "
                "longer%s.\n",
                words_rough_bytes(search->unattributed_rate).text,
                search->windowed ? ", or raise --budget" : "");
    if (search->unexplained_rate <= 0)
        return;
    if (profile->incomplete) {
        fprintf(out, "  RSS grows by about %s/s, which may be the calls that went unseen.\n",
                words_rough_bytes(search->unexplained_rate).text);
        return;
    }
    fprintf(
        out,
        "  RSS grows by about %s/s, and the traced heap does not. Look for memory mapped outside\n"
        "  the allocator (--mmap), first touches of older memory (--faults), or fragmentation.%s\n",
        words_rough_bytes(search->unexplained_rate).text,
        search->windowed ? "\n  A leak too rare for the windows so far looks the same." : "");
}

void suspect_print_growth(FILE *out, const struct profile_entry *entry)
{
    const struct suspicion *suspicion = &entry->suspicion;
    struct words range = words_byte_range(suspicion->range);

    if (!suspicion->estimate)
        fprintf(out, "+%s/s", words_bytes(suspicion->rate).text);
    else if (quantity_is_vague(entry->amount) && !suspicion->from_memory)
        fprintf(out, "grows by %s/s", range.text);
    else
        fprintf(out, "about +%s/s (%s/s)%s", words_rough_bytes(suspicion->rate).text, range.text,
                suspicion->from_memory ? " by the growth of memory" : "");
    fprintf(out, "; holds %s%s", entry->estimate && !entry->amount.samples ? "about " : "",
            words_quantity(entry->amount, entry->amount.actual).text);
    if (!entry->amount.samples)
        fprintf(out, " in %s", words_count(entry->amount.blocks, "block").text);
}

void suspect_print_evidence(FILE *out, const struct profile_entry *entry, size_t stacks)
{
    const struct suspicion *suspicion = &entry->suspicion;

    fputs("      ", out);
    if (suspicion->since_ns)
        fprintf(out, "began about %s into the run; ",
                words_rough_seconds((double)suspicion->since_ns / NS_PER_S).text);
    fprintf(out, "ages %s %s, half over %s; ", suspicion->ages_cut ? "beyond" : "up to about",
            words_rough_seconds(suspicion->oldest_seconds).text,
            words_rough_seconds(suspicion->median_seconds).text);
    if (entry->amount.samples)
        fprintf(out, "%s: ", words_count(entry->amount.samples, "sample").text);
    fprintf(out, "%s\n", evidence_terms[suspicion->evidence].meaning);
    if (!suspicion->group.number)
        return;
    fprintf(out, "      %s of %s that share their first %s%s\n", stacks > 1 ? "the sum" : "one",
            words_count(stacks > 1 ? (int64_t)stacks : suspicion->group.stacks, "stack").text,
            words_count(suspicion->group.shared_calls, "call").text,
            stacks > 1 ? " (-T 0 lists them); the fastest:" : ", and show this only together");
}
