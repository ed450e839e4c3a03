# Other ways of linking the programs of the tests for other profilers' formats and for CI.

test-targets: $(TARGETS)/profiled-fixed $(TARGETS)/tidy-static

$(TARGETS)/profiled-fixed: $(TARGETS)/objects/profiled.o
	$(CC) -pthread -no-pie -Wl,--build-id -o $@ $<

$(TARGETS)/tidy-static: tests/targets/tidy.cpp tests/targets/site.h
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -DLINKED_STATICALLY -static -o $@ $<
