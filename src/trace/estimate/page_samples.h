/* The samples of a program's first touches and mappings, in bounded memory. */
#pragma once

#include "model/traced_pages.h"

/* So many are kept of each of the two kinds. */
#define MOST_PAGE_SAMPLES 8192

struct page_samples;

struct page_samples *page_samples_new(uint64_t seed);
/* It may be NULL. */
void page_samples_free(struct page_samples *samples);

/* The page was touched for the first time again, at a fault that stands for `period` of them. */
void page_samples_note_fault(struct page_samples *samples, struct address_range page,
                             uint32_t period);
/* Its page must have no touch. */
void page_samples_add_touch(struct page_samples *samples, const struct traced_touch *touch);
void page_samples_note_print(struct page_samples *samples, uint64_t address, uint64_t next_address,
                             uint16_t print);
/* It takes the place of the mappings that it overlaps. */
void page_samples_add_mapping(struct page_samples *samples, const struct traced_mapping *mapping);
/* For a mapping that the kernel may yet put elsewhere. It is left out if another lies in its way,
 * past the first `own_bytes`, since the kernel will then do so. */
void page_samples_add_wish(struct page_samples *samples, const struct traced_mapping *mapping,
                           uint64_t own_bytes);
void page_samples_note_refusal(struct page_samples *samples, uint64_t start, uint32_t wish);
/* A mapping that holds the start of the sample's range, and ends within it, is the stack of a new
 * thread. It passes to the sample's stack, which is 0 if that is not known. */
void page_samples_note_thread(struct page_samples *samples, const struct page_sample *start);
void page_samples_note_unmapping(struct page_samples *samples, struct address_range range);
/* For when an unmapping may have gone unseen. */
void page_samples_forget_mappings(struct page_samples *samples);

/* Copies those from before that time. The caller frees the lists. */
void page_samples_copy(const struct page_samples *samples, uint64_t before_ns,
                       struct traced_pages *out);
/* Puts the ids of their stacks into the table. */
void page_samples_list_stacks(const struct page_samples *samples, struct table *stacks);
