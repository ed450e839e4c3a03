/* Each way in which something can go unrecorded. */
#pragma once

#define AS_ENUM(name, ...) name,

/* Name, name in recordings, what was missed, remedy. Text calls these misses, since "lost" is said
 * of blocks that nothing points to. */
#define LOSSES(X)                                                                                 \
    X(LOSS_BLOCKS, "blocks", "blocks not tracked, so missing from the live heap",                 \
      "raise --max-blocks")                                                                       \
    X(LOSS_COUNTS, "counts", "calls not counted by stack: the counter table was full",            \
      "shorten --interval")                                                                       \
    X(LOSS_STACKS, "stacks", "stacks dropped: memtrace fell behind the target",                   \
      "give memtrace more CPU")                                                                   \
    X(LOSS_CALLS, "calls", "calls not seen: the kernel had no room for their thread's state",     \
      "check the machine's free memory")                                                          \
    X(LOSS_FREES, "frees", "frees not seen, found when the address was handed out again",         \
      "look for a free function that memtrace does not know")                                     \
    X(LOSS_MAPPINGS, "mappings",                                                                  \
      "calls of mmap or munmap dropped: memtrace fell behind the target",                         \
      "give memtrace more CPU")                                                                   \
    X(LOSS_PROCESSES, "processes",                                                                \
      "times that a new process or program was missed: there were too many",                      \
      "trace fewer at once")                                                                      \
    X(LOSS_LATE, "late-probes", "times that a program ran before its probes were in place",       \
      "launch the program itself, or attach once it has started")                                 \
    X(LOSS_LATE_START, "late-start", "starts after which the heap probes took a moment to come",  \
      "leave out --late-start")                                                                   \
    X(LOSS_LATE_TRIGGER, "late-triggers",                                                         \
      "times that a library could run before its triggers were in place",                         \
      "give the library's whole path")                                                            \
    X(LOSS_MARKS, "marks",                                                                        \
      "snapshots, marks or calls of scopes dropped: they came faster than they could be read",    \
      "ask for fewer, or give memtrace more CPU")                                                 \
    X(LOSS_MALLCTL, "mallctl",                                                                    \
      "times that mallctl went unwatched, since its probe cost more than the budget",             \
      "raise --budget, or use --heap exact")                                                      \
    X(LOSS_ARGUMENTS, "arguments", "calls of a trigger whose argument could not be read",         \
      "check the argument's number and offsets")                                                  \
    X(LOSS_TOTALS, "totals", "calls missing from the peak, the events or the histogram of sizes", \
      "shorten --interval, or trace fewer processes")                                             \
    X(LOSS_UNPROBED, "unprobed",                                                                  \
      "times that probes were out or missing, so that calls went unseen",                         \
      "see memtrace's message for the cause, or run `memtrace doctor -p PID`")                    \
    X(LOSS_RETURNS, "returns",                                                                    \
      "calls whose result was not seen: they left by a jump that has no probe",                   \
      "name the function that they jump to as an allocation function too")                        \
    X(LOSS_UNKNOWN_FUNCTIONS, "unknown-functions",                                                \
      "allocation functions that a program uses and memtrace does not know",                      \
      "name the allocator's functions with --allocator")                                          \
    X(LOSS_HEAPS, "destroyed-heaps",                                                              \
      "times that a heap was destroyed whole, so its blocks still count as live",                 \
      "`memtrace scan -p PID` shows which blocks are really in use")                              \
    X(LOSS_INLINED, "inlined",                                                                    \
      "slow calls into an allocator that is inlined into its callers, whose blocks go unseen",    \
      "name the program's own wrappers with --allocator")                                         \
    X(LOSS_UNREAD, "unread",                                                                      \
      "times that blocks from windows could not be checked: their memory may not be read",        \
      "run memtrace with sudo, or with CAP_DAC_OVERRIDE")                                         \
    X(LOSS_NEGATIVE, "negative",                                                                  \
      "stacks that freed more than they allocated, so their figures are wrong",                   \
      "the recording is damaged or memtrace has a fault; trace again")

enum loss {
    LOSSES(AS_ENUM) LOSS_COUNT
};
