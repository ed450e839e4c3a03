# A program with a wrapper of malloc, which is built with and without unwind data, and with an IFUNC.

FORWARDED := $(TARGETS)/returns
forwarder_plain :=
forwarder_bare := -DHAS_HOOK=0 -g0 -fno-asynchronous-unwind-tables
forwarder_ifunc := -DHAS_IFUNC

test-targets: $(addprefix $(FORWARDED)/forwarded-,plain bare ifunc)

$(FORWARDED)/libforwarder-%.so: tests/targets/returns/forwarder.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -foptimize-sibling-calls $(forwarder_$*) -fPIC -shared -o $@ $<

$(FORWARDED)/forwarded-%: tests/targets/returns/forwarded.c $(FORWARDED)/libforwarder-%.so \
		$(TARGET_HEADERS)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -o $@ $< -Wl,-rpath,'$$ORIGIN' -L$(@D) -lforwarder-$*
