/* Every threshold of the diagnosis, with its reason. docs/reference/leaks.md has the same table. */
#pragma once

/* Less time says little about any program. Windows need longer, since they see few calls. */
#define SHORTEST_COUNTED_SECONDS 1.9
#define SHORTEST_WINDOWED_SECONDS 4.9
/* Many caches fill, and many batches end, in less. Growth that is held is only possible till then.
 */
#define SETTLED_SECONDS 14.0
/* Growth that begins late must have lasted this long, and this share of the time, since any moment
 * could be its start and so chance has many tries. */
#define SHORTEST_LATE_SECONDS 10.0
#define SHORTEST_LATE_SHARE (1 / 6.0)

/* One or two rises are something that happened, and not something that goes on. */
#define FEWEST_RISES 3
/* A rise keeps at least this share of the mean pace. Less is noise on a plateau. */
#define LEAST_PACE 0.1
/* Each third of a growth that slows is at most this share of the one before. */
#define SLOWING 0.85
/* Standard deviations of chance that growth must exceed. The deepest fall counts as one and a half.
 */
#define SIGNIFICANT 3.0
/* A straight line rises by this many times the scatter of its own steps. It is more than the last,
 * since every kind of block has a try at it. */
#define STRAIGHT 5.0

/* The fewest blocks or samples that can show a pattern. */
#define FEWEST_SEEN 6
/* A stack that allocates this many times what stays of its blocks leaves its addresses to others.
 * The weights of windows are not so far off. */
#define CHURN_FACTOR 100
/* The probes and a program's own housekeeping move memory by less. Lost blocks need no such sum. */
#define LEAST_GAIN (64.0 * 1024)
/* The most by which allocators grow their heaps at a time, and so what they keep free anyway. */
#define GROWTH_STEP (1024.0 * 1024)
/* A part of some growth that is below this share may be noise, unless it never falls. */
#define MINOR_SHARE 0.05
/* A part with this share is worth a sentence. */
#define NOTABLE_SHARE 0.1
/* With this share, the rest only blurs what one cause, stack or caller explains. */
#define MOST_OF_IT 0.8
/* A scan of a moving heap and the moment that it stands for are both right within this. */
#define SCAN_ERROR 0.05
/* Any part of a census can be off by what RSS gained meanwhile, and by blocks that filled holes. */
#define CENSUS_ERROR 1.5
/* Without scans, traced blocks are taken to explain memory's growth within this factor. */
#define GROWTH_SLACK 1.5
/* What a JVM that warms up can gain for itself under one stack: for Java code, whose classes it
 * loads and whose calls it links, and in its own threads, whose compilers keep pools of memory. */
#define JVM_UPKEEP_BYTES (2.0 * 1024 * 1024)
#define JVM_THREADS_BYTES (32.0 * 1024 * 1024)
