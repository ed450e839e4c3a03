# What is installed, and where. See docs/reference/install.md.

BINDIR  ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR  ?= $(DATADIR)/man
DOCDIR  ?= $(DATADIR)/doc/memtrace
BASHDIR ?= $(DATADIR)/bash-completion/completions
# Debian's zsh has no site-functions under /usr/share.
ZSHDIR  ?= $(DATADIR)/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
UNITDIR ?= $(PREFIX)/lib/systemd/system

PACKAGING := $(BUILD)/packaging
DESCRIBED := $(addprefix $(PACKAGING)/,memtrace.1 completion.bash completion.zsh)
DOCUMENTS := README.md CHANGELOG.md $(wildcard docs/*/*)

.PHONY: install uninstall deb

ifeq ($(CROSS),)
all: $(DESCRIBED)

$(PACKAGING)/describe: $(PACKAGING)/describe.o $(LIBRARY)
	$(CC) $(HOST_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(DESCRIBED): $(PACKAGING)/%: packaging/% $(PACKAGING)/describe
	$(PACKAGING)/describe < $< > $@
else
# These are the same for every CPU, and the program that fills them in has to run on this machine.
.PHONY: native-descriptions
native-descriptions:
	$(MAKE) --no-print-directory ARCH=$(MACHINE) BUILD=build $(DESCRIBED:$(BUILD)/%=build/%)

$(DESCRIBED): native-descriptions
	install -D -m 644 $(@:$(BUILD)/%=build/%) $@
endif

install: all $(DESCRIBED)
	install -D -m 755 $(BUILD)/memtrace "$(DESTDIR)$(BINDIR)/memtrace"
	install -D -m 644 $(PACKAGING)/memtrace.1 "$(DESTDIR)$(MANDIR)/man1/memtrace.1"
	install -D -m 644 $(PACKAGING)/completion.bash "$(DESTDIR)$(BASHDIR)/memtrace"
	install -D -m 644 $(PACKAGING)/completion.zsh "$(DESTDIR)$(ZSHDIR)/_memtrace"
	sed 's|@BINDIR@|$(BINDIR)|; s|@DOCDIR@|$(DOCDIR)|' packaging/memtrace.service | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/memtrace.service"
	for file in $(DOCUMENTS); do install -D -m 644 $$file "$(DESTDIR)$(DOCDIR)/$$file" || exit; done

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/memtrace" "$(DESTDIR)$(MANDIR)/man1/memtrace.1" \
		"$(DESTDIR)$(BASHDIR)/memtrace" "$(DESTDIR)$(ZSHDIR)/_memtrace" \
		"$(DESTDIR)$(UNITDIR)/memtrace.service" $(DOCUMENTS:%="$(DESTDIR)$(DOCDIR)/%")
	rmdir $(patsubst %,"$(DESTDIR)$(DOCDIR)/%",$(wildcard docs/*) docs) "$(DESTDIR)$(DOCDIR)" \
		2>/dev/null || true

deb: all $(DESCRIBED)
	rm -rf $(PACKAGING)/debian
	umask 022 && $(MAKE) --no-print-directory install PREFIX=/usr \
		DESTDIR=$(PACKAGING)/debian/memtrace
	CC='$(CC)' OBJCOPY='$(OBJCOPY)' SYSROOT='$(SYSROOT)' \
		packaging/debian/assemble $(VERSION) $(ARCH:x86_64=amd64) $(PACKAGING) $(BUILD)

-include $(wildcard $(PACKAGING)/*.d)
