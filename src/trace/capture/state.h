/* What the parts of capture share. After capture_start, all of it belongs to the capture thread. */
#pragma once

#include "process/maplog.h"
#include "process/memory.h"
#include "process/proc.h"
#include "process/process_code.h"
#include "process/search_order.h"
#include "process/traceable.h"
#include "trace/capture/capture.h"
#include "trace/capture/mapped_regions.h"
#include "trace/estimate/budget.h"
#include "trace/estimate/peek.h"
#include "trace/estimate/survivors.h"
#include "trace/guard/client.h"
#include "trace/kernel/samplers.h"
#include "trace/trigger/plan.h"
#include "trace/unwind/finish.h"

#include <pthread.h>

/* When a process's probes are in place, and what they cost. */
struct pace {
    enum heap_mode mode;      /* of the open epoch; never HEAP_AUTO */
    enum heap_mode next_mode; /* from the next cut on */
    struct budget budget;
    pid_t lender; /* the parent whose credit it shares, or 0 */
    /* Lately, as shares of the time: on a CPU, and waiting for one. */
    double load;
    double waiting;
    double capacity; /* the work that it could do in a second, in seconds */
    uint64_t measured_ns;
    uint64_t cpu_ns;
    struct scheduling scheduling;
    double switch_rate; /* how often a second its threads come onto a CPU */

    /* As of the last accounting. */
    uint64_t accounted_ns;
    uint64_t spent_ns;
    double cost_share; /* of the time just before */
    /* Since the process was added. */
    uint64_t cost_ns;
    uint64_t work_ns;
    uint64_t windows;

    bool window_is_open;
    bool told_of_pause;
    uint64_t due_ns;    /* of the next window's start, or of the open one's next stage */
    uint64_t opened_ns; /* of the latest window */
    uint64_t allowance_ns;
    uint64_t work_at_alarm_ns; /* when the alarm was last set between windows */
    uint64_t spent_at_open_ns;
    uint64_t descendants_at_open_ns;
    uint64_t cost_at_open_ns;
    uint64_t stall_ns;           /* of the latest window */
    uint64_t recording_stall_ns; /* the part of that until it stopped recording */
    double stalled_threads;      /* on average, in that part */
    uint64_t fixed_cost_ns;      /* of a window, beside its stall */
    uint64_t lingering_ns;       /* up to when a slow detach has been paid for, or 0 */
    double stall_share;          /* of the time, while it lingers */
    uint64_t covered_until_ns;
    uint64_t quiet_since_ns; /* since when every window would have fitted the budget, or 0 */
    uint64_t patience_ns;    /* how long that must last before exact tracing is tried again */
    uint64_t checked_ns;
    uint64_t check_due_ns;
    uint64_t mallctl_checked_ns;
    uint64_t mallctl_cost_ns; /* as of then */
    uint64_t mallctl_back_ns; /* when its probes may return, if they were taken out */
};

/* The clock sampler of a process that gets it only now and then. */
struct bursts {
    struct descriptors switches; /* none before the first */
    bool refused;
    uint64_t began_ns;   /* of the one that is on, or 0 */
    uint64_t covered_ns; /* the time up to which those so far stand for */
    uint64_t due_ns;
    uint64_t counted_cpu_ns; /* the process's CPU time that samples have been given */
};

enum link_kind {
    LINKS_HEAP,
    LINKS_GROWTH,
    LINKS_TRIGGERS,
    LINKS_MALLCTL,
    LINK_KINDS,
};

/* Probes that come and go together. */
struct link_set {
    uint64_t group; /* the guard's, or 0 while they are out */
    ARRAY(struct site_list) files;
    enum obstacle obstacle; /* nothing is added until the owner clears this, to try again */
    bool was_missing;       /* in the open epoch */
    uint32_t told;          /* a bit for each obstacle that the user knows of */
    bool awaits_good_news;
};

/* A pid, through all its execs. */
struct process {
    uint32_t slot;
    int pidfd;
    struct process_code target;
    struct process_state *state;
    struct descriptors log_events;
    uint32_t image; /* the current one; 0 before a launched command's exec */
    bool is_named;  /* by -p or as the command */
    bool exited;
    bool listed; /* among those that want attention */

    struct link_set links[LINK_KINDS];
    uint64_t retry_ns; /* when to try again the sets that have met an obstacle, or 0 */
    uint64_t retry_wait_ns;
    bool has_copied_code;
    bool has_unread_blocks; /* in the open epoch */
    struct probe_plans plans;
    size_t gaps[2]; /* how many have been told, of `plans` and of `growth_plans` */
    struct probe_plans growth_plans;
    struct descriptors growth_samplers;
    struct descriptors cpu_samplers; /* unless its children inherit them */
    struct bursts bursts;
    ARRAY(uint32_t) trigger_files; /* indexes of those that it has probes in */
    bool is_paused;                /* as of the epoch that is being drained */
    bool has_forked;
    bool awaits_start;      /* --late-start keeps its heap probes out until then */
    uint64_t planned_files; /* in rounds: a hash of the files that its plans were made for */
    struct pace pace;
    uint64_t attached_ns; /* when a child's probes came, if they were to stay */
    bool growth_failed;
    bool window_failed;          /* the latest had no probes, or lost them */
    struct module_list expected; /* held until the launched command has mapped them */
    uint64_t allocator_files;    /* a hash of those that it mapped when it was last planned for */
    uint64_t allocator_due_ns;   /* after an exec, when it should have an allocator; or 0 */
    uint64_t sweep_due_ns;       /* when to take the breakpoints out of new children, or 0 */

    uint64_t next_sweep_ns; /* and not before this */
    uint32_t changes_read;  /* the kernel's count of changes when /proc/PID/maps was last read */
    bool maps_wanted;
    uint64_t maps_cost_ns; /* of the latest reading */
    uint64_t maps_debt_ns; /* reading /proc/PID/maps is paid off by this time */
};

/* An allocation or a free that stands for others too. */
struct sighting {
    enum metric kind;
    uint32_t stack;
    uint32_t born;
    uint32_t epoch;
    uint64_t requested;
    uint64_t actual;
    struct sample_weight weight;
    uint32_t origin;
};

struct mapped_count {
    uint32_t epoch;
    struct count count;
};

/* One program that a process runs. It is what the recording calls a process. */
struct image {
    uint32_t id;
    uint32_t parent;
    char *name;
    char *command_line; /* as last read, since the process may be gone when it is defined again */
    char *cgroup;
    bool from_start;
    bool has_guessed_size;
    struct process *process;
    uint32_t first_epoch;
    uint32_t last_epoch;  /* 0 while it runs */
    bool has_ended;       /* in an epoch that has been drained */
    uint32_t reset_epoch; /* the latest that ended in a prof.reset */
    int64_t live_blocks;
    int64_t live_actual;
    bool late; /* it ran before its probes were in place */
    bool late_is_counted;
    size_t position; /* in the processes of the epoch that is being drained, plus one */
    struct epoch_totals totals;

    ARRAY(struct sighting) sightings; /* until they are drained */
    size_t weighed;                   /* the rest are of the open window */
    struct survivors *survivors;      /* NULL until there can be any */
    enum heap_mode drained_mode;      /* of its previous epoch */
    uint64_t drained_cost_ns;         /* its pace's figures at that time */
    uint64_t drained_work_ns;
    uint64_t drained_windows;

    struct table stacks;  /* the recording's ids by a hash of the definition */
    struct table samples; /* likewise, for the stacks that cannot be the heap's */
    struct table threads; /* a hash of each one's name, as it was last defined */
    struct mapped_regions regions;
    struct table mapped_counts; /* until they are drained */

    uint64_t began_ns;
    uint32_t active_epoch; /* the latest with a count */
    struct memory_use memory;
    uint64_t memory_ns;
    double growth_rate; /* of its anonymous memory, lately, in bytes a second */
    bool has_no_allocator;
    bool has_fresh_plans; /* those of the program before it have been dropped */
};

/* A stack id of the kernel's. */
struct known_stack {
    uint32_t stack;
    uint32_t image;
    int64_t live_blocks;
    uint32_t last_drain; /* in which it was used */
    bool in_allocator;
    bool in_scope;
    bool withdrawn; /* from the kernel's list of sent stacks */
};

struct stacks {
    struct table known;  /* struct known_stack by the kernel's id */
    struct table copies; /* struct stack_copy by provisional id */
    struct stack_event *unfinished;
    uint32_t last_id;
    size_t new_since_drain;
};

/* Closed epochs on their way to the main thread. */
struct handover {
    pthread_mutex_t lock;
    pthread_cond_t ready;
    ARRAY(struct epoch) epochs;
    bool done;
    int result;
};

struct rounds {
    struct budget budget;
    uint32_t slot; /* of the process that had the latest window */
    uint64_t due_ns;
    uint64_t check_due_ns;
    uint64_t accounted_ns;
    uint64_t guard_cpu_ns;
};

/* The triggers in one file, for all the processes that map it. */
struct trigger_file {
    struct loaded_module *module; /* held */
    struct trigger_plans plans;   /* one */
    struct site_list sites;       /* those that the user has asked for */
    struct site_list mallctl;
};

/* A mark until its epoch is drained. */
struct waiting_mark {
    struct mark mark;
    uint32_t epoch;
    bool has_cut;
    uint64_t stack; /* the kernel's id */
};

struct waiting_marks {
    ARRAY(struct waiting_mark) waiting;
    struct table repeats; /* the index of the latest like it, by a hash of all that is the same */
    uint32_t snapshots;
};

struct scope_calls {
    struct table by_id;    /* struct known_scope by the kernel's id */
    struct table ending;   /* struct part_list by thread: the parts of a call that is ending */
    struct table by_epoch; /* struct scope_books */
    uint32_t last_id;
};

struct capture {
    struct capture_options options;
    struct kernel kernel;
    struct guard *guard; /* NULL if nothing is probed */
    struct ring_buffer *ring;
    struct ring_buffer *process_ring;
    struct ring_buffer *mark_ring;
    struct maplog *maplog;
    struct modules modules;
    struct unwind_tables *tables;
    struct stacks stacks;
    int epoll_fd;
    int wake_fd;
    /* Other threads ask for these, and then write to `wake_fd`. */
    bool stop_asked;
    bool cut_asked;
    uint32_t snapshots_asked;
    int cgroup_fd;
    struct descriptors sampler_links;
    struct loaded_module *kernel_module;
    struct rounds rounds;
    ARRAY(struct trigger_file) trigger_files;
    struct table trigger_sites; /* their numbers, by a hash of the struct trigger_site */
    struct waiting_marks marks;
    struct scope_calls scopes;
    bool lacks_cycles; /* they were asked for */

    /* Handling events can add to this, so a loop that may do so goes by index. */
    ARRAY(struct process *) processes;
    struct process *by_slot[MAX_PROCESSES];
    ARRAY(struct process *) wanting;      /* attention to their mappings or probes */
    ARRAY(struct maplog_entry) unclaimed; /* of children that we have yet to hear of */
    struct table by_pid;                  /* struct process *, while it runs */
    struct table images;                  /* struct image by id */
    uint32_t last_list;
    ARRAY(uint64_t) stale_lists; /* as process_state.mappings; deleted once no program reads them */

    struct epoch open; /* collects definitions and losses until it is closed */
    ARRAY(struct counter_event) spilled;
    ARRAY(struct block_event) gone;
    uint64_t most_events; /* of any process whose triggers are out */
    uint64_t reported_losses[LOSS_COUNT];
    struct table allocator_files; /* for blind_spots.c */
    uint64_t counts_dropped;      /* by us rather than the kernel */
    uint64_t counts_lost_before_rebase;
    int64_t dead_blocks; /* of ended programs, still in the block table */
    uint32_t max_counters;
    uint32_t drains;
    uint32_t last_drained;
    uint64_t start_ns;
    uint64_t last_cut_ns;
    uint64_t drained_ns; /* when the drain after that was over */
    uint64_t log_read_ns;
    uint64_t preload_until_ns;
    uint64_t read_until_ns;
    uint64_t random;
    uint64_t own_cpu_ns; /* as of the last accounting */
    unsigned cpus;       /* that are online */
    unsigned open_windows;
    uint64_t window_opened_ns; /* the latest */
    int hurries;
    size_t sightings; /* since the last drain */
    bool wants_cut;
    bool told_of_children;
    bool has_missed_triggers;

    pthread_t thread;
    bool started;
    struct handover handover;
};

/* capture.c */
/* While the changes add up to more than 0, the capture thread has real-time priority.
 * Where that is refused, it only answers a little later. */
void capture_hurry(struct capture *capture, int change);

/* processes.c */
int process_add(struct capture *capture, pid_t pid, struct process **out, struct error *error);
struct image *image_find(const struct capture *capture, uint32_t id);
/* Makes the process's current program known, from `epoch` on. `name` may be NULL. */
void image_begin(struct capture *capture, struct process *process, uint32_t id, uint32_t epoch,
                 const char *name, bool from_start);
/* Defines it for the recording: again when its allocators have changed. */
void image_describe(struct capture *capture, const struct process *process);
/* The same, without reading anything anew. */
struct process_definition *image_define(struct capture *capture, const struct image *image);
void process_note_exec(struct capture *capture, struct process *process,
                       const struct process_event *event);
/* For a process that BPF has taken on. */
void process_note_new(struct capture *capture, const struct process_event *event);
void process_note_anchor_gone(struct capture *capture, struct process *process, pid_t anchor);
/* Has events_handle look at its mappings and probes. */
void process_wants_attention(struct capture *capture, struct process *process);
void process_note_exit(struct capture *capture, struct process *process);
/* Makes up for what the rings and the log of mappings may have missed. */
void processes_check(struct capture *capture);
/* Forgets the images whose last epoch is drained, and the processes that have none left. */
void processes_sweep(struct capture *capture);
void processes_free(struct capture *capture);

/* blind_spots.c */
/* Before an epoch is collected: counts unknown functions in use, and notes sizes that are guesses.
 */
void blind_spots_check(struct capture *capture);
void blind_spots_free(struct capture *capture);

/* mappings.c */
/* Says whether an attached process needs the log, or can do with /proc/PID/maps. */
void mappings_keep_log(struct capture *capture, struct process *process, bool keep);
void mappings_read_log(struct capture *capture);
/* Gives a new child its parent's mappings, and those that it has made since. */
void mappings_inherit(struct capture *capture, struct process *child, const struct process *parent,
                      uint64_t time);
void mappings_forget_unclaimed(struct capture *capture, uint64_t before);
/* Reads /proc/PID/maps unless that has lately cost too much. Returns whether it did. */
bool mappings_reread(struct capture *capture, struct process *process);
/* Gives the kernel what has changed. Returns whether anything had. */
bool mappings_publish(struct capture *capture, struct process *process);
void mappings_delete_stale(struct capture *capture);
struct unwind_tables *mappings_new_tables(struct capture *capture);
/* Loads unwind tables ahead of their use, and reorders the list. */
void mappings_preload(struct capture *capture, struct module_list *modules);

/* code_checks.c */
/* Why these sites cannot be probed or, if they are meant to be by now, why they are not. */
enum obstacle code_find_obstacle(const struct process *process, const struct site_list *sites,
                                 bool is_probed);
/* Whether the code of a hot site has a breakpoint, whoever put it there. */
bool code_has_hot_breakpoint(const struct capture *capture, const struct process *process);
bool code_is_translated(const struct process *process);
bool code_is_heap_site(const struct process *process, uint64_t address);
void code_choose_checked_sites(const struct process *process);

/* links.c */
/* An obstacle is no error: it takes the whole set out, and the user is told. */
int links_add(struct capture *capture, struct process *process, enum link_kind kind,
              const struct site_list *sites);
void links_remove(struct capture *capture, struct process *process, enum link_kind kind);
/* Empties the set and leaves its probes in. Gives their group, for `guard_detach`, or 0. */
uint64_t links_release(struct process *process, enum link_kind kind);
/* Returns whether the set is in, with every breakpoint. If one is missing, takes the set out. */
bool links_check(struct capture *capture, struct process *process, enum link_kind kind);
void links_check_process(struct capture *capture, struct process *process);
void links_check_all(struct capture *capture);
/* Counts a loss for each process that has lacked probes in the open epoch. */
void links_count_missing(struct capture *capture);
/* Learns which sets the guard has taken out. */
void links_take_reports(struct capture *capture);
/* Learns what became of its probes in its last moments. */
void links_note_exit(struct capture *capture, struct process *process);
/* Tells the kernel where the process has code that is probed. */
void links_publish_code(const struct capture *capture, struct process *process);
/* Tries again after an obstacle. Returns when it wants to run again, or UINT64_MAX. */
uint64_t links_tend(struct capture *capture, struct process *process);

/* descendants.c */
void descendants_take(struct capture *capture, struct process *process,
                      const struct process_event *event);
/* For a followed child, once it has the probes that it is to get. */
void descendants_release(struct capture *capture, const struct process *child);
/* Returns when it wants to run again, or UINT64_MAX. */
uint64_t descendants_tend(struct capture *capture, struct process *process);

/* probes.c */
/* Whether every process is planned for as soon as its files are known. */
bool probes_need_plans(const struct capture *capture);
/* Adds plans for the allocators among `modules` that the process has no plan for. */
int probes_plan(struct capture *capture, struct process *process, const struct module_list *modules,
                struct error *error);
int probes_explain_failure(int code, const struct object *object, pid_t pid, struct error *error);
int probes_attach(struct capture *capture, struct process *process, struct error *error);
/* The rule that all its blocks follow, or SIZE_REQUESTED. */
enum size_rule probes_size_rule(const struct process *process);
/* Whether its mode keeps them in place all the time. */
bool probes_stay(const struct process *process);
/* Has those that stay count calls, unless they are out. */
void probes_begin_counting(struct process *process);
/* Puts those that stay back after an obstacle, if that has gone. */
void probes_restore(struct capture *capture, struct process *process);
/* Moves the probes to the process's new anchor thread. */
void probes_move(struct capture *capture, struct process *process, bool had_multi_links);
/* Starts or stops watching the paths by which the heap grows. */
void probes_watch_growth(struct capture *capture, struct process *process, bool watch);
bool probes_see_growth(const struct process *process);
/* Follows new libraries. Returns when it wants to run again, or UINT64_MAX. */
uint64_t probes_tend(struct capture *capture, struct process *process, bool mappings_changed);
/* The allocators' names, which the caller frees. */
char *probes_describe(const struct process *process);
/* Counts a loss if the program of its latest exec maps no allocator that has probes. */
void probes_check_allocator(struct capture *capture, const struct process *process);
/* Ends the wait of --late-start. */
void probes_start_late(struct capture *capture, struct process *process);

/* triggers.c */
/* Whether the program that serves them is needed. */
bool triggers_are_wanted(const struct capture_options *options);
void triggers_settle(const struct cut_options *cuts, struct settings *settings);
/* Finds and attaches a named process's triggers. `modules` are in their search order. */
int triggers_prepare(struct capture *capture, struct process *process,
                     const struct module_list *modules, struct error *error);
void triggers_inherit(struct capture *capture, struct process *child, const struct process *parent);
/* Looks for more in the files that the process has come to map. */
void triggers_follow_mappings(struct capture *capture, struct process *process);
/* Takes the probes on mallctl out, or puts them back. */
void triggers_watch_mallctl(struct capture *capture, struct process *process, bool watch);
void triggers_move(struct capture *capture, struct process *process);
/* Puts them back after an obstacle, if that has gone. */
void triggers_restore(struct capture *capture, struct process *process);
void triggers_detach(struct capture *capture, struct process *process);
/* The name behind a MIB, which the caller frees. */
char *triggers_name_mib(const struct capture *capture, const struct process *process,
                        const struct mark_event *event);
/* After an exec, says which are in no file of the new program. */
void triggers_tell_left_behind(const struct capture *capture, const struct process *process);
/* At the end, says which never acted. */
void triggers_tell_unused(const struct capture *capture);
void triggers_close(struct capture *capture);

/* marks.c */
void marks_take(struct capture *capture, struct process *process, const struct mark_event *event);
/* Adds the snapshots that the user has asked for to an epoch that has just been closed. */
void marks_add_asked(struct capture *capture, uint32_t epoch, uint32_t count);
/* Adds a mark that needs no label and no cut. */
void marks_add_plain(struct capture *capture, struct mark mark, uint64_t time, uint32_t epoch);
/* Sorts what is waiting. Comes before the epochs of a drain take theirs. */
void marks_sort(struct capture *capture);
/* Moves an epoch's marks into it, from `*next` on. If one of them closed it, sets its end. */
void marks_drain(struct capture *capture, size_t *next, struct epoch *epoch);
/* Follows the starts and stops among them, once the epoch has its parts. */
void marks_note_pauses(struct capture *capture, const struct epoch *epoch);
/* Drops those before `next`. */
void marks_forget(struct capture *capture, size_t next);

/* scope_calls.c */
void scope_calls_init(struct capture *capture);
void scope_calls_take_value(struct capture *capture, const struct mark_event *event);
/* The recording's id for one of the kernel's, which is defined on its first use. */
uint32_t scope_calls_use(struct capture *capture, uint32_t id);
void scope_calls_take_part(struct capture *capture, const struct call_part_event *event);
void scope_calls_take_call(struct capture *capture, const struct call_event *event);
void scope_calls_drain(struct capture *capture, uint32_t epoch, struct process_epoch *part);
void scope_calls_free(struct scope_calls *scopes);

/* pacing.c */
/* Whether it seems to serve requests. */
bool pacing_switches_often(const struct process *process);
/* Chooses a process's first mode and attaches what that needs; counting starts with the next. */
int pacing_prepare(struct capture *capture, struct process *process, struct error *error);
void pacing_start(struct capture *capture, struct process *process, uint64_t now);
/* Starts a new process in its parent's mode, or without one in none. */
void pacing_inherit(struct capture *capture, struct process *child, struct process *parent);
/* Gives what an exited child has left of its credit, or its debt, back to its parent. */
void pacing_repay(struct capture *capture, struct process *child);
/* Brings the pace's capacity up to date, unless that was done a moment ago. */
void pacing_measure_load(struct process *process, uint64_t now);
/* Says so if `auto` has put the process into windows. */
void pacing_explain(const struct capture *capture, const struct process *process);
/* Does what is due. Returns when it wants to run again. */
uint64_t pacing_tend(struct capture *capture);
/* Around the end of an epoch, which no window spans and at which a mode can change. */
void pacing_before_cut(struct capture *capture);
void pacing_after_cut(struct capture *capture);

/* windows.c */
uint64_t window_allowance(const struct pace *pace);
void window_open(struct capture *capture, struct process *process);
/* Moves the open window on. Returns whether it should close. */
bool window_tend(struct process *process, uint64_t now);
/* Returns the slowdown that probes would cause if they stayed, going by this window. */
double window_close(struct capture *capture, struct process *process);
/* Checks the survivors that are due, unless a window is open. Returns when more are, or UINT64_MAX.
 */
uint64_t window_check_survivors(struct capture *capture, struct process *process, uint64_t now);

/* costs.c */
/* Lets the probes cost this much more before we must answer. If we do not, the guard acts. */
void costs_set_limit(struct process *process, uint64_t allowed_ns);
/* The same, counted from `spent_ns`, with an alarm that wakes us in time. */
void costs_set_alarm(struct process *process, uint64_t spent_ns, uint64_t allowed_ns);
/* Follows a detach. If that is a slow one, `stall_share` of the time is charged until the
 * breakpoints have gone, and no window may open until it is over. */
void costs_begin_lingering(struct capture *capture, struct process *process, double stall_share);
/* What the probes have cost since the last call. */
uint64_t costs_take(struct capture *capture, struct process *process);
/* When that should be called again, while a detach lingers. */
uint64_t costs_due(const struct process *process);

/* rounds.c: in place of pacing, for a whole machine. */
void rounds_start(struct capture *capture);
/* Does what is due, or only ends the open window. Returns when it wants to run again. */
uint64_t rounds_tend(struct capture *capture, bool must_close);

/* samplers.c */
int samplers_attach(struct capture *capture, const struct process *process, enum sampler sampler,
                    struct descriptors *links);
int samplers_start(struct capture *capture, struct error *error);

/* bursts.c */
/* Does what is due. Returns when it wants to run again, or UINT64_MAX. */
uint64_t bursts_tend(struct capture *capture, struct process *process);
/* Makes the samples of an epoch add up to the CPU time that the kernel has counted. That is known
 * only for one that is drained `alone`. */
void bursts_scale(struct process *process, struct process_epoch *part, bool alone);

/* mapped.c */
void mapped_take(struct capture *capture, const struct mapping_event *event);
void mapped_drain(struct image *image, uint32_t epoch, struct process_epoch *part);

/* sightings.c */
struct survivors *survivors_of(struct capture *capture, struct image *image);
void sightings_take(struct capture *capture, const struct block_event *event);
void sightings_take_growth(struct capture *capture, const struct growth_event *event);
/* Adds what the image's estimates say of `epoch`, which has just been closed. */
void sightings_drain(struct capture *capture, struct image *image, uint32_t epoch,
                     struct process_epoch *part);

/* stacks.c */
void stacks_init(struct stacks *stacks);
void stacks_free(struct stacks *stacks);
void stacks_take_page(struct capture *capture, const struct stack_page_event *page);
void stacks_take(struct capture *capture, struct process *process, const struct stack_event *event,
                 size_t size);
/* NULL for an id that the kernel never defined. Valid until the next call into stacks.c. */
struct known_stack *stacks_use(struct capture *capture, uint64_t id);
void stacks_sweep(struct capture *capture);

/* events.c */
int events_open(struct capture *capture);
/* Handles the events that are in the ring now, and brings the kernel's mappings up to date.
 * Returns when it wants to run again at the latest. */
uint64_t events_handle(struct capture *capture);
/* Also waits for the events of the programs that are running now. */
void events_handle_all(struct capture *capture);

/* blocks.c: each of these reads the whole block table. */
/* Gives the epoch that is being drained its live heap. control.scanning is on since before its cut.
 */
int blocks_rebase(struct capture *capture, struct epoch *epoch);
/* Removes the blocks of programs that have ended, once they take up a noticeable part of it. */
int blocks_remove_dead(struct capture *capture);
/* Turns the blocks of a program whose frees are not seen any more into survivors. */
int blocks_hand_over(struct capture *capture, uint32_t image);

/* counters.c */
/* The epochs from `first` to `last` are drained together, and `epoch` is the one in hand. */
struct drain {
    struct capture *capture;
    struct epoch *epoch;
    /* What was found for later epochs, by their distance from the first. */
    struct deferred *deferred;
    uint32_t first;
    uint32_t last;
};

/* The image's part of the epoch that is being drained, or NULL. */
struct process_epoch *epoch_part(const struct epoch *epoch, const struct image *image);
/* Reads the maps for the first epoch, and takes a later one from what that has set aside. */
int counters_drain(struct drain *drain);
void counters_finish(struct drain *drain);

/* drain.c */
struct epochs {
    ARRAY(struct epoch) list;
};

/* Closes the open epoch, and appends it to `out` after those that the probes have closed. */
int drain_epochs(struct capture *capture, struct epochs *out);
