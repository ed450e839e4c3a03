/* Tells the files that hold a language runtime with a heap of its own. */
#pragma once

#include "process/layout.h"

/* name, a part of the name of one of its symbols, what stacks lack unless its frames are read */
#define MANAGED_RUNTIMES(X)                                                                       \
    X(RUNTIME_PYTHON, "Python", "Py_InitializeEx",                                                \
      "stacks lack this Python's functions: memtrace reads those of CPython 3.10 to 3.14 with "   \
      "the GIL; run one of these, or use py-spy")                                                 \
    X(RUNTIME_JAVA, "Java", "JNI_CreateJavaVM",                                                   \
      "stacks lack this JVM's methods: memtrace reads those of HotSpot 17 and 21; start it with " \
      "-XX:+PreserveFramePointer, and run `jcmd PID Compiler.perfmap`")                           \
    X(RUNTIME_V8, "V8", "_ZN2v87Isolate",                                                         \
      "JavaScript frames have names only if node is started with --perf-basic-prof and "          \
      "--interpreted-frames-native-stack")                                                        \
    X(RUNTIME_RUBY, "Ruby", "ruby_init_stack",                                                    \
      "stacks lack Ruby's methods, and show only its interpreter; rbspy gives them for CPU "      \
      "time, and ObjectSpace.trace_object_allocations for objects")                               \
    X(RUNTIME_PHP, "PHP", "zend_startup",                                                         \
      "stacks lack PHP's functions, and show only its interpreter; phpspy gives them for CPU "    \
      "time, and the extension memprof for memory")                                               \
    X(RUNTIME_DOTNET, ".NET", "coreclr_initialize",                                               \
      ".NET frames have names only if it is started with DOTNET_PerfMapEnabled=1")                \
    X(RUNTIME_GO, "Go", NULL, NULL)

#define AS_RUNTIME(id, ...) id,
enum runtime {
    RUNTIME_UNASKED,
    RUNTIME_NONE,
    MANAGED_RUNTIMES(AS_RUNTIME) RUNTIME_COUNT
};

struct runtime_words {
    const char *name;
    const char *symbol;
    const char *missing_frames; /* in lower case and without a full stop; or NULL */
};

extern const struct runtime_words runtime_words[RUNTIME_COUNT];

/* The module remembers the answer. A program that only calls into a runtime has it too. */
enum runtime managed_runtime_in(struct loaded_module *module);

struct runtime_survey {
    bool is_there[RUNTIME_COUNT];
    bool is_read[RUNTIME_COUNT]; /* stacks have its frames */
};

/* Finds the runtimes in a process. `read` is given each mapping of a runtime until it returns true,
 * which says that the runtime's frames can be read. */
struct runtime_survey managed_survey(const struct layout *layout,
                                     bool (*read)(enum runtime runtime,
                                                  const struct exec_mapping *mapping,
                                                  void *context),
                                     void *context);
