# make            build/memtrace
# make test       every test, plain and under ASan and UBSan (needs root)
# make test-unit  the unit tests alone (needs no root)
# make lint       the layout, clang-format, clang-tidy, and checks of shell, Python and JavaScript
# make install    the program, manual page, completions and unit, into $(DESTDIR)$(PREFIX)
# make uninstall  the reverse
# make deb        build/memtrace_VERSION_ARCH.deb
#
# On x86-64, ARCH=arm64 cross-builds into build/arm64, with what tools/arm64 has fetched.

VERSION := 0.1.0
PREFIX  ?= /usr/local
CLANG   ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS  ?= -O2 -g

MACHINE := $(patsubst aarch64,arm64,$(shell uname -m))
ARCH    ?= $(MACHINE)
ARCHES  := x86_64 arm64
TRIPLET := $(ARCH:arm64=aarch64)-linux-gnu
CROSS   := $(filter-out $(MACHINE),$(ARCH))
BUILD   ?= build$(CROSS:%=/%)
OBJCOPY ?= objcopy
PKG_CONFIG ?= pkg-config

ifeq ($(filter $(ARCH),$(ARCHES)),)
$(error memtrace has no port to $(ARCH): ARCH is one of $(ARCHES))
else ifeq ($(CROSS),x86_64)
$(error a build for x86_64 needs an x86_64 machine)
else ifeq ($(CROSS),arm64)
MEMTRACE_ARM64 ?= build/debian-arm64
SYSROOT := $(abspath $(MEMTRACE_ARM64))/root
ifeq ($(file <$(MEMTRACE_ARM64)/fetched)$(filter clean,$(MAKECMDGOALS)),)
$(error a build for arm64 needs a cross compiler and Debian's arm64 libraries: run `sudo tools/arm64`)
endif
CC      := $(TRIPLET)-gcc --sysroot=$(SYSROOT)
CXX     := $(TRIPLET)-g++ --sysroot=$(SYSROOT)
AR      := $(TRIPLET)-ar
OBJCOPY := $(TRIPLET)-objcopy
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_PATH= \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig pkg-config
endif

# Each arch/ folder has a subfolder for $(ARCH), which this macro of libbpf's selects.
TARGET_ARCH := -D__TARGET_ARCH_$(ARCH:x86_64=x86)
# usage: $(call for_this_cpu,FILES)
OTHER_ARCH := $(filter-out $(ARCH),$(ARCHES))
for_this_cpu = $(foreach file,$1,$(if $(findstring /arch/$(OTHER_ARCH)/,$(file)),,$(file)))

GENERATED := $(BUILD)/generated

PACKAGES := libbpf libelf libdw sqlite3 zlib ncursesw
# Loaded only by the runs that need them.
LATE_PACKAGES := capstone libmicrohttpd libcurl
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Werror
HOST_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DMEMTRACE_VERSION='"$(VERSION)"' -Iinclude -Isrc -I. \
	$(TARGET_ARCH) -isystem $(GENERATED) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(PACKAGES) $(LATE_PACKAGES)))
# Fused multiply-adds round differently, and a recording must give the same figures on each CPU.
HOST_CFLAGS = $(HOST_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) -pthread -fstack-protector-strong \
	-ffp-contract=off $(CFLAGS) $(SANITIZE)
LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -lm
BPF_CPPFLAGS := -target bpf -mcpu=v3 -std=gnu11 -ffreestanding $(TARGET_ARCH) -Iinclude -I. \
	$(SYSROOT:%=--sysroot=%) -idirafter $(SYSROOT)/usr/include/$(TRIPLET)

SOURCES  := $(filter-out src/app/main.c $(foreach folder,$(LEFT_OUT),src/$(folder)/%), \
	$(call for_this_cpu,$(sort $(shell find src -name '*.c'))))
OBJECTS  := $(SOURCES:%.c=$(BUILD)/%.o)
LIBRARY  := $(BUILD)/libmemtrace.a
SKELETON := $(patsubst bpf/%.bpf.c,$(GENERATED)/%.skel.h,$(wildcard bpf/*.bpf.c))
BUNDLES  := $(addprefix $(GENERATED)/report/,flame/svg.bundle.js html/page/main.bundle.js)

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/memtrace

$(BUILD)/memtrace: $(BUILD)/src/app/main.o $(LIBRARY)
	$(CC) $(HOST_CFLAGS) -Wl,-z,relro,-z,now $(LDFLAGS) -o $@ $^ $(LIBS)

$(LIBRARY): $(OBJECTS)
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/%.o: %.c | $(SKELETON)
	@mkdir -p $(@D)
	$(CC) $(HOST_CFLAGS) -MD -MP -c -o $@ $<

# The SVG and the HTML page each hold one script, which esbuild bundles from its modules.
$(GENERATED)/%.bundle.js: src/%.js $(shell find src -name '*.js')
	esbuild --bundle --target=es2019 --charset=utf8 --log-level=warning --outfile=$@ $<

EMBEDDERS := $(addprefix $(BUILD)/src/report/,flame/svg_canvas.o html/page.o)
$(EMBEDDERS): HOST_CFLAGS += -Wa,-I,$(GENERATED)
$(EMBEDDERS): $(BUNDLES) $(addprefix src/report/html/page/,page.html page.css)

# usage: $(call compile_bpf,COMPILER)
# Linking drops the DWARF, which the kernel has no use for, and keeps the BTF.
define compile_bpf
@mkdir -p $(@D)
$1 $(BPF_CPPFLAGS) -O2 -g -Wall -Wextra -Werror -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
$(BPFTOOL) gen object $@ $@.full
endef

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	$(call compile_bpf,$(CLANG))

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

clean:
	rm -rf $(BUILD)

include packaging/packaging.mk
include tests/tests.mk
-include $(wildcard $(BUILD)/bpf/*.d $(OBJECTS:.o=.d) $(BUILD)/src/app/main.d \
	$(BUILD)/tests/*/*.d $(BUILD)/tests/*/*/*.d $(BUILD)/tests/*/*/arch/*/*.d)
