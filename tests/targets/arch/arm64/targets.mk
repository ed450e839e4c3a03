# The targets sign their return addresses, as the programs of Debian 13 do. Their builds with
# jemalloc do not, so a test that runs on both allocators meets both kinds of frame.
TARGET_FLAGS += -mbranch-protection=standard
JEMALLOC_OBJECTS := $(TARGETS)/objects/unsigned

$(JEMALLOC_OBJECTS)/%.o: tests/targets/%.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -mbranch-protection=none -c -o $@ $<

$(JEMALLOC_OBJECTS)/%.o: tests/targets/%.cpp $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -mbranch-protection=none -fno-allocation-dce -c -o $@ $<

# gcc for arm64 has no 32-bit mode, but its linker has.
$(TARGETS)/freestanding/narrow: tests/targets/arch/arm64/narrow.s
	@mkdir -p $(@D)
	$(CLANG) --target=armv7-linux-gnueabi -c -o $@.o $<
	$(TRIPLET)-ld -m armelf_linux_eabi -o $@ $@.o

ifneq ($(CROSS),)
GO_ENV   := GOARCH=arm64 CC='$(CC)'
RUST_FOR := --target aarch64-unknown-linux-gnu --sysroot $(SYSROOT)/usr -C linker=$(TRIPLET)-gcc \
	-C link-arg=--sysroot=$(SYSROOT)
MUSL_SPECS := $(TARGETS)/musl.specs
MUSL_CC  := $(CC) -specs $(MUSL_SPECS)

$(MUSL_SPECS): $(SYSROOT)/usr/lib/aarch64-linux-musl/musl-gcc.specs
	@mkdir -p $(@D)
	sed 's|/usr/|$(SYSROOT)&|g' $< > $@

ifneq ($(filter test test-programs test-targets,$(MAKECMDGOALS)),)
ifeq ($(wildcard $(SYSROOT)/usr/lib/aarch64-linux-musl),)
$(error the tests need more of Debian's arm64 packages: run `sudo tools/arm64 tests`)
endif
endif
endif

# libgcc's choice among atomic instructions needs glibc.
MUSL_CC += -mno-outline-atomics

test-targets: $(TARGETS)/protected

$(TARGETS)/protected: tests/targets/arch/arm64/protected.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -march=armv8.3-a -mbranch-protection=pac-ret -o $@ $<
