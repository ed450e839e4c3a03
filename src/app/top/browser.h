/* What the user is looking at, and how keys change it. */
#pragma once

#include "app/top/data_source.h"
#include "app/top/listing.h"
#include "app/top/screen.h"

#define FILTER_SIZE 128

enum page {
    PAGE_LIST,
    PAGE_HELP,
    PAGE_MESSAGES,
    PAGE_OUTPUT
};

/* A list that Enter left, to come back to. */
struct previous_list {
    bool processes;
    int32_t pid;
    enum sorting sorting;
    char filter[FILTER_SIZE];
};

struct browser {
    struct data_source *source;
    const struct console *console;
    enum page page;
    enum view view;
    bool settled;    /* the first view model has been seen */
    bool any_view;   /* the view may give way to one that the run has */
    bool any_weight; /* each view has its own, until the user chooses */
    bool of_interval[VIEW_COUNT];
    bool saw_end;
    struct listing listing;
    ARRAY(struct previous_list) previous_lists;
    char filter[FILTER_SIZE];
    bool typing;

    const struct view_model *model;
    struct listing_rows rows;
    bool stale; /* the rows are to be listed again */
    size_t cursor;
    /* The cursor follows this row as the order changes; with NULL it stays at the top. */
    char *chosen;
    int32_t chosen_pid;
    size_t first_shown;
    size_t room;   /* for rows or lines, as last drawn */
    size_t scroll; /* of a page of text: from its start for help, otherwise from its end */

    char status[1024];        /* shown until the next key */
    uint64_t status_until_ns; /* or at most until then */
    off_t messages_seen;
    unsigned snapshot_seen;
};

struct key_binding {
    const char *keys;
    const char *meaning;
    void (*act)(struct browser *browser, enum key key);
    int codes[6];
};

extern const struct key_binding key_bindings[];
extern const size_t key_binding_count;

void browser_init(struct browser *browser, struct data_source *source,
                  const struct console *console);
void browser_free(struct browser *browser);
/* Brings the view model, the rows and the status up to date. */
void browser_update(struct browser *browser);
/* Comes after an update. False to quit. */
bool browser_press(struct browser *browser, enum key key);
bool browser_shows_interval(const struct browser *browser);
