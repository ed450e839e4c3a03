#include "model/scan_words.h"

#include <string.h>

/* Every allocator keeps some free memory, and a little of it explains nothing. */
#define MUCH_FREE_BYTES (4 << 20)
#define MUCH_FREE_SHARE 0.1
#define LEAST_NAMED_SHARE 0.01

#define AS_PART_TERM(id, name, words) [id] = {name, words},
const struct term memory_part_terms[MEMORY_PART_COUNT] = {MEMORY_PARTS(AS_PART_TERM)};

const struct term scan_depth_terms[SCAN_WHOLE + 1] = {
    [SCAN_PROC] = {"proc", "only what /proc gives"},
    [SCAN_CENSUS] = {"census", "a census of the blocks"},
    [SCAN_WHOLE] = {"whole", "blocks and pointers"},
};

const struct term scan_note_terms[SCAN_NOTE_FREE + 1] = {
    [SCAN_NOTE_GAP] = {"gap", "The scan is partial"},
    [SCAN_NOTE_DOUBT] = {"doubt", "Some of the lost blocks may be alive"},
    [SCAN_NOTE_FREE] = {"free", "The free memory"},
};

uint64_t scan_memory(const struct scan_summary *summary)
{
    return summary->memory.rss + summary->memory.swapped;
}

bool scan_knows_part(const struct scan_summary *summary, enum memory_part part)
{
    return summary->depth >= SCAN_CENSUS || summary->parts[part] || part > PART_METADATA;
}

bool scan_is_partial(const struct scan_summary *summary)
{
    return summary->parts[PART_UNREAD] || scan_first_note(summary, SCAN_NOTE_GAP);
}

bool scan_has_much_free(const struct scan_summary *summary)
{
    uint64_t bytes = summary->parts[PART_FREE];

    return bytes >= MUCH_FREE_BYTES &&
           (double)bytes >= MUCH_FREE_SHARE * (double)scan_memory(summary);
}

const char *scan_first_note(const struct scan_summary *summary, enum scan_note_kind kind)
{
    array_each (note, &summary->notes)
        if (note->kind == kind)
            return note->text;
    return NULL;
}

struct words words_block_total(struct block_total total)
{
    return words_of("%s in %s", words_bytes((double)total.bytes).text,
                    words_count((int64_t)total.blocks, "block").text);
}

struct words words_memory_parts(const struct scan_summary *summary)
{
    struct words line = {0};
    double rest = 0;

    for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++) {
        struct words name = words_of("%s", memory_part_terms[part].name);
        double bytes = (double)summary->parts[part];
        char *joint = strchr(name.text, '_');

        if (joint)
            *joint = ' ';
        if (part > PART_FREE && bytes <= LEAST_NAMED_SHARE * (double)scan_memory(summary))
            rest += bytes;
        else if (scan_knows_part(summary, part))
            line = words_of("%s%s%s %s", line.text, *line.text ? ", " : "", name.text,
                            words_bytes(bytes).text);
    }
    return rest > 0 ? words_of("%s, the rest %s", line.text, words_bytes(rest).text) : line;
}
