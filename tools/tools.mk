# The programs of tools/demo and tools/bench, found by wildcard. tools/workloads/NAME.c is traced, and
# built as the tests' targets are. tools/workloads/linked/NAME.c links memtrace's library.

WORKLOADS := $(BUILD)/tools
PART_LIBRARIES := $(patsubst %,$(WORKLOADS)/parts/libpart%.so,$(shell seq 300))
WITH_JEMALLOC := -Wl,--no-as-needed -ljemalloc

.PHONY: workloads verdict-workloads
verdict-workloads: $(addprefix $(WORKLOADS)/,busy growth growth-jemalloc)
workloads: verdict-workloads $(WORKLOADS)/loop $(WORKLOADS)/many-libraries $(addprefix $(WORKLOADS)/,$(basename \
	$(notdir $(wildcard tools/workloads/*.c tools/workloads/linked/*.c))))

$(WORKLOADS)/%: $(BUILD)/tools/workloads/linked/%.o $(LIBRARY)
	$(CC) $(HOST_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(wildcard $(BUILD)/tools/workloads/linked/*.d)

$(WORKLOADS)/%: tools/workloads/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -o $@ $<

$(WORKLOADS)/%-jemalloc: tools/workloads/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -o $@ $< $(WITH_JEMALLOC)

workloads: $(WORKLOADS)/count-calls.so

$(WORKLOADS)/%.so: tools/workloads/preload/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -shared -fPIC -o $@ $<

$(WORKLOADS)/loop: tools/workloads/loop.cpp
	@mkdir -p $(@D)
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -fno-allocation-dce -o $@ $<

$(WORKLOADS)/part.o: tools/workloads/part.cpp
	@mkdir -p $(@D)
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -g0 -fPIC -c -o $@ $<

# The name goes into the build id, so that no library can pass for a copy of another.
$(WORKLOADS)/parts/%.so: $(WORKLOADS)/part.o
	@mkdir -p $(@D)
	$(CXX) -shared -Wl,--build-id,-soname,$(@F) -o $@ $<

$(WORKLOADS)/many-libraries: tools/workloads/loop.cpp $(PART_LIBRARIES)
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -fno-allocation-dce -o $@ $< \
		-Wl,--no-as-needed,-rpath,'$$ORIGIN/parts' $(PART_LIBRARIES)

# The tests trace the growth and busy programs too.
test-targets: $(addprefix $(TARGETS)/,busy busy-jemalloc growth growth-jemalloc)

GROWTH_OBJECTS := $(patsubst tools/workloads/%,$(TARGETS)/objects/%.o, \
	$(wildcard tools/workloads/growth/*.c tools/workloads/growth/*.cpp))

$(TARGETS)/objects/growth/%.o: tools/workloads/growth/% tools/workloads/growth/growth.h
	@mkdir -p $(@D)
	$(if $(filter %.c,$<),$(CC) -std=gnu11,$(CXX) -std=gnu++17) $(TARGET_FLAGS) -c -o $@ $<

$(foreach folder,$(WORKLOADS) $(TARGETS),$(folder)/growth $(folder)/growth-jemalloc): $(GROWTH_OBJECTS)
	@mkdir -p $(@D)
	$(CXX) -pthread -o $@ $^ $(if $(filter %-jemalloc,$@),$(WITH_JEMALLOC))

$(addprefix $(WORKLOADS)/,busy leaky-server): tools/workloads/slow_spells.h

$(TARGETS)/busy $(TARGETS)/busy-jemalloc: tools/workloads/busy.c tools/workloads/slow_spells.h
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -o $@ $< $(if $(filter %-jemalloc,$@),$(WITH_JEMALLOC))
