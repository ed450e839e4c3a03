# One program under each allocator and each way of linking it.

VARIANTS := $(TARGETS)/allocators
VARIANT_SOURCES := tests/targets/allocators
RUSTC ?= $(firstword $(wildcard /usr/bin/rustc) rustc)

link_glibc :=
link_glibc-static := -static
link_glibc-fortified := -D_FORTIFY_SOURCE=2
link_jemalloc := -Wl,--no-as-needed -ljemalloc
link_jemalloc-static := -static -ljemalloc_pic -lm
link_tcmalloc := -Wl,--no-as-needed -ltcmalloc_minimal
link_tcmalloc-static := -static -ltcmalloc_minimal -lstdc++ -lm
link_tcmalloc-debug := -Wl,--no-as-needed -ltcmalloc_minimal_debug
link_mimalloc := -DDIRECT_MIMALLOC -Wl,--no-as-needed -lmimalloc
link_musl :=
link_musl-static := -static

BOTH_LANGUAGES := glibc glibc-static jemalloc jemalloc-static tcmalloc tcmalloc-static mimalloc
test-targets: $(addprefix $(VARIANTS)/,$(BOTH_LANGUAGES:%=operators-%) pool boxes \
	scopes-glibc-static scopes-jemalloc-static family-wrapper \
	$(addprefix jumps-,glibc glibc-static glibc-fortified musl musl-static) \
	$(addprefix classes-,$(BOTH_LANGUAGES) tcmalloc-debug musl musl-static je_ _rjem_))

$(foreach name,classes jumps,$(VARIANTS)/$(name)-musl $(VARIANTS)/$(name)-musl-static): $(MUSL_SPECS)

BUILD_VARIANT = $(if $(filter musl%,$*),$(MUSL_CC),$(CC)) -std=gnu11 $(TARGET_FLAGS) -o $@ $< $(link_$*)

$(VARIANTS)/classes-%: $(VARIANT_SOURCES)/classes.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(BUILD_VARIANT)

$(VARIANTS)/jumps-%: $(VARIANT_SOURCES)/jumps.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(BUILD_VARIANT)

$(VARIANTS)/%.o: $(VARIANT_SOURCES)/%.cpp $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -fno-allocation-dce -c -o $@ $<

$(VARIANTS)/operators-%: $(TARGETS)/objects/operators.o
	@mkdir -p $(@D)
	$(CXX) -pthread -o $@ $< $(link_$*)

$(VARIANTS)/scopes-%: $(TARGETS)/objects/scopes.o
	@mkdir -p $(@D)
	$(CXX) -pthread -o $@ $< $(link_$*)

test-targets: $(VARIANTS)/heaps-glibc-static
$(VARIANTS)/heaps-glibc-static: $(TARGETS)/objects/heaps.o
	@mkdir -p $(@D)
	$(CC) -pthread -static -s -o $@ $<

test-targets: $(VARIANTS)/heaps-jemalloc-stripped $(VARIANTS)/jemalloc_heap

$(VARIANTS)/jemalloc_heap: $(VARIANT_SOURCES)/jemalloc_heap.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -o $@ $< $(link_jemalloc)

$(VARIANTS)/heaps-jemalloc-stripped: $(TARGETS)/objects/heaps.o
	@mkdir -p $(@D)
	$(CC) -pthread -s -o $@ $< -l:libjemalloc_pic.a -lm

link_tcmalloc-stripped := -s -l:libtcmalloc_minimal.a -lstdc++ -lm
WALKED := $(addprefix $(VARIANTS)/heaps-,tcmalloc tcmalloc-stripped mimalloc)
test-targets: $(WALKED)
$(WALKED): $(VARIANTS)/heaps-%: $(TARGETS)/objects/heaps.o
	@mkdir -p $(@D)
	$(CC) -pthread -o $@ $< $(link_$*)

$(VARIANTS)/family-wrapper: $(TARGETS)/objects/family.o $(TARGETS)/libwrapper.so
	@mkdir -p $(@D)
	$(CC) -pthread -o $@ $< -Wl,-rpath,'$$ORIGIN/..' -L$(TARGETS) -lwrapper

$(VARIANTS)/pool: $(VARIANTS)/pool.o
	$(CXX) -pthread -o $@ $<

$(VARIANTS)/boxes: $(VARIANT_SOURCES)/boxes.rs
	@mkdir -p $(@D)
	$(RUSTC) $(RUST_FOR) --edition 2021 -g -C opt-level=1 -o $@ $<

# jemalloc as --with-jemalloc-prefix builds it, beside the C library's malloc.
PREFIXED := malloc calloc realloc free posix_memalign aligned_alloc memalign valloc \
	malloc_usable_size mallocx rallocx xallocx sallocx dallocx sdallocx nallocx mallctl

$(VARIANTS)/classes-%_: $(VARIANT_SOURCES)/classes.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(OBJCOPY) $(foreach name,$(PREFIXED),--redefine-sym $(name)=$*_$(name)) \
		$(shell $(CC) -print-file-name=libjemalloc_pic.a) $@.a
	$(CC) -std=gnu11 $(TARGET_FLAGS) $(foreach name,$(PREFIXED),-D$(name)=$*_$(name)) \
		-Wno-attributes -o $@ $< $@.a -lm
	@rm $@.a

# Stand-ins for versions that Debian 12 and 13 do not have, and for some that do not exist.
STAND_INS := $(addprefix libjemalloc-,5.2.1 5.3.1 5.9.0) libtcmalloc-google \
	$(addprefix libmimalloc-,30302 30401 30600 39900)
test-targets: $(addprefix $(VARIANTS)/,$(STAND_INS:%=%.so) extensions extensions-tomorrow inlined)

BUILD_STAND_IN = $(CC) -std=gnu11 $(TARGET_FLAGS) -fno-stack-protector -fPIC -shared \
	-Wl,-Bsymbolic -o $@ $<

$(VARIANTS)/libjemalloc-%.so: $(VARIANT_SOURCES)/like_jemalloc.c $(VARIANT_SOURCES)/stand_in.h
	@mkdir -p $(@D)
	$(BUILD_STAND_IN) -DVERSION='"$*"'

$(VARIANTS)/libmimalloc-%.so: $(VARIANT_SOURCES)/like_mimalloc.c $(VARIANT_SOURCES)/stand_in.h
	@mkdir -p $(@D)
	$(BUILD_STAND_IN) -DVERSION=$*

$(VARIANTS)/libtcmalloc-google.so: $(VARIANT_SOURCES)/like_google.c $(VARIANT_SOURCES)/stand_in.h
	@mkdir -p $(@D)
	$(BUILD_STAND_IN)

$(VARIANTS)/extensions $(VARIANTS)/extensions-tomorrow: $(VARIANT_SOURCES)/extensions.c \
		$(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -fPIE -pie $(if $(filter %-tomorrow,$@),-DTOMORROW) -o $@ $<

$(VARIANTS)/inlined: $(VARIANT_SOURCES)/inlined.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -o $@ $<
