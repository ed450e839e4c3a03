# Each tests/fuzz/NAME.c is one libFuzzer target, built with ASan and UBSan.
#
# make fuzz                                   each for a moment, from the same seeds every time
# make fuzz FUZZ='-max_total_time=600'        libFuzzer's options; it then picks its own seed
# make fuzz FUZZERS=cfi                       some of them
#
# An input that fails is left under $(BUILD)/fuzz; give it to the target to see the fault again.

FUZZ    ?= -seed=1 -runs=3000
FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
# A moment's run takes less time than the optimiser would.
FUZZ_LEVEL := $(if $(filter file,$(origin FUZZ)),0,1)
FUZZED  := $(BUILD)/fuzz/O$(FUZZ_LEVEL)
# The folders of src/ that no target links, and that need not be built again.
UNFUZZED := report scan process/launch $(addprefix app/,commands doctor serve session top) \
	$(addprefix analysis/,aggregator diff leak_check leaks profile sums) \
	$(addprefix trace/,attach capture drain estimate events guard kernel processes schedule)
ELF_FUZZERS := cfi planner symbolizer unwinder
ELF_SEEDS := $(FUZZED)/elf/dwarf4.so $(FUZZED)/elf/dwarf5.so

.PHONY: fuzz fuzz-programs

fuzz-programs: $(SKELETON)
	$(MAKE) --no-print-directory BUILD=$(FUZZED) GENERATED=$(GENERATED) TARGETS=$(TARGETS) CC=$(CLANG) \
		CFLAGS='-O$(FUZZ_LEVEL) -g1 -Wno-error -Wno-missing-field-initializers' SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' \
		LEFT_OUT='$(UNFUZZED)' $(FUZZERS:%=$(FUZZED)/fuzz-%)

$(BUILD)/fuzz-%: $(BUILD)/tests/fuzz/%.o $(LIBRARY)
	$(CC) $(HOST_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS)

$(FUZZED)/elf/dwarf%.so: tests/fuzz/seeds/allocator.c
	@mkdir -p $(@D)
	$(CC) -O2 -gdwarf-$* -fno-builtin -fPIC -shared -nostartfiles \
		-Wl,--build-id,-z,noseparate-code,-z,norelro -o $@ $<

fuzz-run-walkers: $(TARGETS)/heaps $(addprefix $(TARGETS)/allocators/heaps-,tcmalloc mimalloc)
# One run walks a whole heap, which takes up to 30 ms.
fuzz-run-walkers: FUZZ := $(subst -runs=3000,-runs=300,$(FUZZ))

fuzz: $(FUZZERS:%=fuzz-run-%)

fuzz-run-%: fuzz-programs $(ELF_SEEDS)
	@rm -rf $(FUZZED)/corpus/$* && mkdir -p $(FUZZED)/corpus/$*
	@$(FUZZED)/fuzz-$* -timeout=20 -rss_limit_mb=2048 -artifact_prefix=$(FUZZED)/$*- $(FUZZ) \
		$(FUZZED)/corpus/$* $(wildcard tests/fuzz/seeds/$*) \
		$(if $(filter $*,$(ELF_FUZZERS)),$(FUZZED)/elf) > $(FUZZED)/$*.log 2>&1 || \
		{ tail -n 60 $(FUZZED)/$*.log; false; }
	@echo "fuzz $*: $$(tail -n 1 $(FUZZED)/$*.log)"
