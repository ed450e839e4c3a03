$(TARGETS)/freestanding/narrow: tests/targets/arch/x86_64/narrow.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -m32 -static -nostdlib -o $@ $<
