/* What the command line asks for. */
#pragma once

#include "analysis/diff/difference.h"
#include "app/cli/diff_operands.h"
#include "app/serve/address.h"
#include "app/serve/destination.h"
#include "binary/symbol/symbolizer.h"
#include "trace/capture/capture.h"

#include <sys/types.h>

enum subcommand {
    SUBCOMMAND_TRACE,
    SUBCOMMAND_SCAN,
    SUBCOMMAND_REPORT,
    SUBCOMMAND_EXPORT,
    SUBCOMMAND_DIFF,
    SUBCOMMAND_TOP,
    SUBCOMMAND_DOCTOR,
    SUBCOMMAND_COUNT
};

enum scan_mode {
    SCANS_AUTO,
    SCANS_OFF,
};

struct pid_list {
    ARRAY(pid_t) list; /* without repeats */
};

/* The value of a size that is off unless it is given. */
#define NO_SIZE UINT64_MAX
/* Likewise of a choice. */
#define NO_CHOICE (-1)

/* Defaults are filled in. Text points into argv. It must not move, since it points into itself. */
struct arguments {
    enum subcommand subcommand;
    char *const *argv;
    bool help;
    bool version;
    const char *output;
    uint64_t top;
    bool has_top; /* it was given, so a trace prints whole reports */
    struct debug_search debug_search;

    const char *capture_option; /* the name of the last such that `top` was given, or NULL */
    struct pid_list pids;
    char *const *command; /* ends with NULL; NULL when attaching */
    uint64_t interval_ns;
    uint64_t duration_ns;
    uint64_t keep_ns;
    bool all;
    const char *cgroup;
    bool follow;
    bool force;
    bool no_record;
    bool quiet;
    const char *json_path;
    const char *csv_path;
    const char *flame_dir;
    int heap; /* as it was named */
    enum heap_mode heap_mode;
    const char *exact_because; /* why `auto` was turned into `exact`, or NULL */
    uint64_t budget;           /* in millionths */
    int scans;                 /* an enum scan_mode */
    uint64_t sample_bytes;
    int cpu;
    uint64_t frequency; /* or 0 */
    bool faults;
    bool mappings;
    bool by_thread;
    struct named_functions allocator;
    uint64_t min_size;
    uint64_t max_size;
    uint64_t max_blocks;
    bool free_stacks;
    struct cut_options cuts;
    const char *dump_dir;
    struct listen_options listen;
    struct push_options push;
    const char *suppressions_path;
    uint64_t leak_limit;
    bool fail_on_doubt;

    const char *recording;
    const char *new_recording; /* of a diff */
    struct diff_side sides[SIDE_COUNT];
    int diff_format;
    bool json;
    int format;
    struct selection selection;
    int view; /* these four as they were given; `selection` has them in its own types */
    int weight;
    uint64_t selected_pid;
    uint64_t snapshot;
};

void arguments_free(struct arguments *arguments);

/* Whether it attaches or launches, which `top` may or may not do. */
bool arguments_trace(const struct arguments *arguments);
/* Whether --json or --csv goes to stdout. */
bool arguments_claim_stdout(const struct arguments *arguments);
