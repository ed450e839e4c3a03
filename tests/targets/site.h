#ifndef TESTS_SITE_H
#define TESTS_SITE_H

/* A function that keeps its name and its frame: it is not inlined, cloned or merged. */
#if __has_attribute(noipa)
#define OWN_FRAME __attribute__((noipa))
#else
#define OWN_FRAME __attribute__((noinline))
#endif

#define SITE static OWN_FRAME

#endif
