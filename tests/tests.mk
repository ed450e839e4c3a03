# Each tests/unit/NAME.c is one cmocka program, $(BUILD)/tests/unit/NAME.

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(LIBRARY)
	$(CC) $(HOST_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka
