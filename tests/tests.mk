# Each tests/unit/FOLDER/NAME.c and tests/integration/FOLDER/NAME.c is one cmocka program, under the
# folder of src/ that it tests most. A test that needs root or BPF is an integration test; these
# trace the programs of tests/targets. All are found by wildcard. A program for one CPU only is
# FOLDER/arch/ARCH/NAME.c.
#
# make test                          every test, plain and then under ASan and UBSan
# make test-unit                     the unit tests, plain; they need no root
# make test PASSES=plain             one pass: plain or sanitized
# make test SHARED=1                 the plain pass leaves out what the sanitized one runs
# make test ONLY='unit/% %/stacks'   the programs that match a pattern
# make test ONLY=%/peak NAME='*us*'  the tests whose names match
# make test LIMIT=900                seconds allowed for each program
# make test JOBS=1                   programs at a time; most of them mostly wait
# make test-programs                 build them, to be run by tests/run
# make ARCH=arm64 core-programs      build what the core tests of tests/guests-arm64.txt need
# make ARCH=arm64 test               on x86-64: the plain pass, in a guest
# make lint [FILES='src/base/%']     every check on every file, or on those that match a pattern
# make format [FILES=...]            rewrite C and C++ files as lint wants them

PASSES ?= plain $(if $(CROSS),,sanitized)
ONLY   ?= %
NAME   ?= *
LIMIT  ?= 600
JOBS   ?= 3
FILES  ?= %

# Where Debian has no package of clang 14, tools/check unpacks it into build/.
find_tool = $(firstword $(shell command -v $1) $(wildcard build/clang-14/$1))
CLANG_FORMAT ?= $(or $(call find_tool,clang-format-14),clang-format-14)
CLANG_TIDY   ?= $(or $(call find_tool,clang-tidy-14),clang-tidy-14)

.PHONY: test test-unit test-programs test-targets sanitized-programs core-programs lint format

# ---- Programs to trace. They are never sanitized, so both passes share them. ----

TARGETS ?= $(BUILD)/tests/targets
# Each call in the source must be a call in the program, made from a frame of its own.
TARGET_FLAGS := -D_GNU_SOURCE -O2 -g -fomit-frame-pointer -fno-builtin -fno-optimize-sibling-calls \
	-fno-ipa-icf -pthread -Wall -Wextra -Wshadow -Werror
TARGET_NAMES := $(basename $(notdir $(wildcard tests/targets/*.c tests/targets/*.cpp)))
TARGET_LINK = $(if $(wildcard tests/targets/$*.cpp),$(CXX),$(CC)) -pthread -Wl,--build-id,-z,lazy
TARGET_FILES := $(foreach name,$(TARGET_NAMES),$(TARGETS)/$(name) $(TARGETS)/$(name)-jemalloc) \
	$(patsubst tests/targets/libraries/%.c,$(TARGETS)/lib%.so,$(wildcard tests/targets/libraries/*.c)) \
	$(patsubst tests/targets/%.c,$(TARGETS)/%,$(wildcard tests/targets/freestanding/*.c))
TARGET_HEADERS := $(wildcard tests/targets/*.h tests/targets/arch/*.h tests/targets/arch/$(ARCH)/*.h)
JEMALLOC_OBJECTS := $(TARGETS)/objects
MUSL_CC := musl-gcc

test-targets: $(TARGET_FILES) $(TARGETS)/freestanding/narrow

include tests/targets/arch/$(ARCH)/targets.mk

$(TARGETS)/objects/%.o: tests/targets/%.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -c -o $@ $<

$(TARGETS)/objects/%.o: tests/targets/%.cpp $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -fno-allocation-dce -c -o $@ $<

$(TARGETS)/lib%.so: tests/targets/libraries/%.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -fPIC -shared -Wl,--build-id -o $@ $<

$(TARGETS)/freestanding/%: tests/targets/freestanding/%.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -static -nostdlib -o $@ $<

$(TARGET_NAMES:%=$(TARGETS)/%): $(TARGETS)/%: $(TARGETS)/objects/%.o
	$(TARGET_LINK) -o $@ $< $(TARGET_LIBS) -lm

$(TARGET_NAMES:%=$(TARGETS)/%-jemalloc): $(TARGETS)/%-jemalloc: $(JEMALLOC_OBJECTS)/%.o
	$(TARGET_LINK) -o $@ $< -Wl,--no-as-needed -ljemalloc $(TARGET_LIBS) -lm

$(TARGETS)/startup $(TARGETS)/startup-jemalloc: $(TARGETS)/libearly.so
$(TARGETS)/startup $(TARGETS)/startup-jemalloc: TARGET_LIBS = \
	-Wl,--no-as-needed,-rpath,'$$ORIGIN' -L$(TARGETS) -learly

test-targets: $(TARGETS)/cgo

$(TARGETS)/cgo: tests/targets/runtimes/cgo.go
	$(GO_ENV) GOCACHE=$(abspath $(TARGETS))/go-cache GOPATH=$(abspath $(TARGETS))/go CGO_ENABLED=1 \
		go build -buildvcs=false -o $@ $<

# A folder whose programs need rules of their own has them in its targets.mk.
include $(wildcard tests/targets/*/targets.mk)

# ---- Tests ----

# The longest come first, so that none is left to run alone at the end.
LONGEST := $(addprefix integration/,analysis/leaks trace/capacity trace/modes allocator/counting \
	trace/samplers allocator/allocators process/family trace/obstacles trace/scopes trace/budget \
	runtime/java runtime/python trace/events trace/harm trace/verifier)
FOUND := $(patsubst tests/%.c,%,$(wildcard $(foreach kind,integration unit, \
	tests/$(kind)/*/*.c tests/$(kind)/*/arch/$(ARCH)/*.c)))
TESTS := $(filter $(ONLY),$(filter $(FOUND),$(LONGEST)) $(filter-out $(LONGEST) %_alone,$(FOUND)) \
	$(filter %_alone,$(FOUND)))
# These spend their time in the kernel, the target or the browser, and other programs take memtrace
# through the same code. So their sanitized runs need MEMTRACE_TEST_LONG or ONLY.
COSTLY := $(addprefix integration/,trace/capacity trace/returns trace/modes trace/machine \
	trace/samplers trace/harm trace/obstacles allocator/allocators allocator/allocator_versions \
	trace/budget trace/programs trace/scopes allocator/mallctl process/family report/html \
	report/profilers runtime/java runtime/python scan/moving analysis/ci analysis/leaks \
	analysis/verdicts_alone trace/events trace/flow)
SANITIZED_TESTS := $(filter-out $(if $(MEMTRACE_TEST_LONG)$(subst %,,$(ONLY)),,$(COSTLY)),$(TESTS))
# A unit test has no variants, so the sanitized pass leaves nothing of it.
ifneq ($(if $(MEMTRACE_TEST_LONG),,$(SHARED)),)
TESTS := $(filter-out unit/%,$(TESTS))
endif
# tools/check runs that one itself, once the machine is idle.
PLAIN_TESTS := $(filter-out $(if $(SHARED),%/verdicts_alone),$(TESTS))
SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))
SANITIZED := $(BUILD)/sanitized
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
TEST_CPPFLAGS = -DTEST_MEMTRACE='"$(BUILD)/memtrace"' -DTEST_TARGETS='"$(TARGETS)"'
# Puts tests/support/group.c between each program and cmocka.
TEST_LIBS := -Wl,--wrap=_cmocka_run_group_tests $(LIBS) -lcmocka -ljansson

$(BUILD)/tests/%.o: HOST_CPPFLAGS += $(TEST_CPPFLAGS)
# These only start programs and read their output, and so compile in half the time.
$(BUILD)/tests/integration/%.o: HOST_CFLAGS += -O0

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/tests/support/group.o $(LIBRARY)
	$(CC) $(HOST_CFLAGS) $(LDFLAGS) -o $@ $^ $(TEST_LIBS)

$(BUILD)/tests/integration/%: $(BUILD)/tests/integration/%.o $(SUPPORT) $(LIBRARY)
	$(CC) $(HOST_CFLAGS) $(LDFLAGS) -o $@ $^ $(TEST_LIBS)

NEEDS_TARGETS := $(filter integration/%,$(TESTS))

test-programs: all $(TESTS:%=$(BUILD)/tests/%) $(if $(NEEDS_TARGETS),test-targets)

CORE_TESTS := $(shell awk '$$1 == "core" { print $$2, "integration/" $$2 }' tests/guests-arm64.txt)
core-programs: all bpf-objects-14 $(addprefix $(BUILD)/tests/,$(filter $(CORE_TESTS),$(FOUND))) \
	$(addprefix $(TARGETS)/,$(shell sed -n 's/^targets //p' tests/guests-arm64.txt))

sanitized-programs: $(SKELETON) $(if $(NEEDS_TARGETS),test-targets)
	$(MAKE) --no-print-directory BUILD=$(SANITIZED) TARGETS=$(TARGETS) SANITIZE='$(SANITIZERS)' \
		GENERATED=$(GENERATED) CFLAGS='-O1 -g1' TESTS='$(SANITIZED_TESTS)' test-programs

test: $(if $(filter plain,$(PASSES)),test-programs) \
	$(if $(filter sanitized,$(PASSES)),sanitized-programs)
	@MEMTRACE_TEST_SANITIZED=' $(if $(SHARED),$(SANITIZED_TESTS:%=$(BUILD)/tests/%)) ' \
		$(if $(CROSS),tools/guest 6.12-$(CROSS)) tests/run --limit $(LIMIT) --jobs $(JOBS) --name '$(NAME)' \
		$(if $(filter plain,$(PASSES)),$(PLAIN_TESTS:%=$(BUILD)/tests/%)) \
		$(if $(filter sanitized,$(PASSES)),$(SANITIZED_TESTS:%=$(SANITIZED)/tests/%))

test-unit:
	@$(MAKE) --no-print-directory test PASSES=plain \
		ONLY='$(filter unit/%,$(TESTS))' JOBS=$(shell nproc)

# ---- Lint. Stamps make it incremental and parallel. ----

LINT := $(BUILD)/lint
LINT_FILES := $(filter $(FILES),$(shell find $(wildcard bpf include packaging src tests tools .ci) -type f))
LINT_CODE := $(filter %.c %.cpp %.h,$(LINT_FILES))
LINT_PLAIN := $(foreach file,$(LINT_FILES),$(if $(suffix $(notdir $(file))),,$(file)))
scripts_in = $(if $(LINT_PLAIN),$(shell grep -lE '^\#!/.*$(1)$$' $(LINT_PLAIN)))
LINT_SHELL := $(filter %.sh %.bash,$(LINT_FILES)) $(call scripts_in,sh)
LINT_PYTHON := $(strip $(filter %.py,$(LINT_FILES)) $(call scripts_in,python3))
LINT_JAVASCRIPT := $(filter %.js %.mjs,$(LINT_FILES))
# A file under bpf/ that is not a program is checked as part of the programs that include it.
LINT_UNITS := $(call for_this_cpu,$(filter %.bpf.c,$(LINT_CODE)) $(filter-out bpf/% %.h,$(LINT_CODE)))
# A cross-build leaves to the native one what is the same for each CPU, unless FILES asks for it.
ifeq ($(CROSS) $(FILES),arm64 %)
LINT_UNITS := $(filter bpf/% tests/targets/shapes.c,$(LINT_UNITS)) \
	$(foreach file,$(LINT_UNITS),$(if $(findstring /arch/,$(file)),$(file)))
else
lint: $(if $(LINT_CODE),$(LINT)/format) \
	$(LINT_SHELL:%=$(LINT)/%.shellcheck) $(if $(LINT_PYTHON),$(LINT)/python) \
	$(if $(LINT_JAVASCRIPT),$(LINT)/eslint) $(if $(filter src/%,$(LINT_JAVASCRIPT)),$(LINT)/tsc)
endif
# Starting clang-tidy costs a third as much as checking a file, so one run takes a folder's files of
# one language. Its stamp is FOLDER/c.tidy or FOLDER/cpp.tidy.
tidy_stamp = $(LINT)/$(dir $1)$(subst .,,$(suffix $1)).tidy
TIDY_STAMPS := $(sort $(foreach file,$(LINT_UNITS),$(call tidy_stamp,$(file))))
$(foreach file,$(LINT_UNITS),$(eval $(call tidy_stamp,$(file)): $(file)) \
	$(eval $(call tidy_stamp,$(file)): TIDY_FILES += $(file)))

lint: $(if $(filter src/%,$(LINT_CODE)),$(LINT)/layout) $(TIDY_STAMPS)

# A checker that takes longer to start than to check a file has one stamp for all files, so a run
# on some of them must not set it. It is given those that changed, or all if its settings did.
ifeq ($(FILES),%)
STAMP_ALL = touch $@
else
.PHONY: $(TIDY_STAMPS)
endif
changed_for = $(if $(filter $1,$?),$(filter-out $1,$^),$?)

$(LINT)/format: $(LINT_CODE) .clang-format
	@mkdir -p $(@D)
	@$(CLANG_FORMAT) --dry-run --Werror $(call changed_for,.clang-format)
	@$(STAMP_ALL)

$(LINT)/layout: tools/layout $(OBJECTS) $(BUILD)/src/app/main.o $(filter %.h,$(LINT_CODE))
	@mkdir -p $(@D)
	tools/layout $(BUILD) $(ARCH)
	@touch $@

format:
	@$(CLANG_FORMAT) -i $(LINT_CODE)

TIDY_TARGET := $(if $(CROSS),--target=$(TRIPLET) --sysroot=$(SYSROOT))
TIDY_FLAGS = $(TIDY_TARGET) $(HOST_CPPFLAGS) $(TEST_CPPFLAGS)
# The analyzer's default budget takes seconds on each long function, and finds little more.
TIDY_NODES := 15000
TIDY_BUDGET = -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
$(LINT)/tests/%.tidy: TIDY_NODES := 5000
$(LINT)/bpf/c.tidy $(LINT)/tests/targets/bpf/c.tidy: TIDY_FLAGS = $(BPF_CPPFLAGS)
$(LINT)/%/cpp.tidy: TIDY_FLAGS = $(TIDY_TARGET) -std=gnu++17 -fsized-deallocation

# clang-tidy drops the options that start with -M, but not those of -Wp. Huge pages make it faster.
# It opens the file of dependencies anew for each source, so that is a pipe. Only a failure leaves a log.
$(TIDY_STAMPS): $(wildcard .clang-tidy tests/*/.clang-tidy tools/*/.clang-tidy) | $(SKELETON)
	@mkdir -p $(@D)
	@echo clang-tidy $(TIDY_FILES)
	@{ GLIBC_TUNABLES=glibc.malloc.hugetlb=1 $(CLANG_TIDY) --quiet $(TIDY_FILES) -- $(TIDY_FLAGS) \
		$(TIDY_BUDGET) -Wp,-dependency-file,/proc/self/fd/3,-MP,-MT,$@ 3>&1 > $@.log 2>&1 && \
		rm $@.log; } | sed "s|$$PWD/||g" > $@.new
	@! cat $@.log 2> /dev/null
	@$(if $(STAMP_ALL),mv $@.new $@.d && $(STAMP_ALL))

$(LINT)/%.shellcheck: % $(filter %.sh,$(LINT_FILES))
	@mkdir -p $(@D)
	shellcheck --external-sources $<
	@touch $@

# A node that is not Debian's finds eslint's modules only through NODE_PATH.
$(LINT)/eslint: $(LINT_JAVASCRIPT) .eslintrc.json
	@mkdir -p $(@D)
	NODE_PATH=/usr/share/nodejs /usr/bin/eslint --format unix --max-warnings 0 \
		$(call changed_for,.eslintrc.json)
	@$(STAMP_ALL)

$(LINT)/tsc: $(filter src/%,$(LINT_JAVASCRIPT)) tsconfig.json
	@mkdir -p $(@D)
	/usr/bin/tsc
	@touch $@

$(LINT)/python: $(LINT_PYTHON)
	@mkdir -p $(@D)
	/usr/bin/python3 -m flake8 --max-line-length 100 $^
	/usr/bin/python3 -m mypy --strict --scripts-are-modules --cache-dir $(LINT)/mypy $^
	@$(STAMP_ALL)

-include $(wildcard $(TIDY_STAMPS:=.d))

include tests/fuzz/fuzz.mk
include tools/tools.mk
