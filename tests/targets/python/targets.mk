# An extension module, and an interpreter that is linked with libpython.

PYTHON_FLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags python3-embed))

test-targets: $(TARGETS)/python/extension.so $(TARGETS)/python/embedded

$(TARGETS)/python/extension.so: tests/targets/python/extension.c
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) $(PYTHON_FLAGS) -fPIC -shared -o $@ $<

$(TARGETS)/python/embedded: tests/targets/python/embedded.c
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) $(PYTHON_FLAGS) -o $@ $< $(shell $(PKG_CONFIG) --libs python3-embed)

$(BUILD)/lint/tests/targets/python/c.tidy: HOST_CPPFLAGS += $(PYTHON_FLAGS)
