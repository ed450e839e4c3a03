# For tests/integration/trace/verifier.c: the objects of bpf/ and of this folder, as each version of clang
# builds them.

BPF_CLANGS := 14 19
BPF_NAMES := $(patsubst %.c,%,$(wildcard bpf/*.bpf.c tests/targets/bpf/*.bpf.c))

# usage: $(call bpf_objects_of,VERSION,COMPILER)
define bpf_objects_of
.PHONY: bpf-objects-$1
ifeq ($2,)
bpf-objects-$1:
	@mkdir -p $(TARGETS)/clang-$1 && touch $(TARGETS)/clang-$1/missing
else
bpf-objects-$1: $(BPF_NAMES:%=$(TARGETS)/clang-$1/%.o)
	@rm -f $(TARGETS)/clang-$1/missing
$(TARGETS)/clang-$1/%.bpf.o: %.bpf.c
	$$(call compile_bpf,$2)
-include $(wildcard $(BPF_NAMES:%=$(TARGETS)/clang-$1/%.d))
endif
endef

$(foreach version,$(BPF_CLANGS), \
	$(eval $(call bpf_objects_of,$(version),$(call find_tool,clang-$(version)))))

test-targets: $(if $(filter $(ONLY),integration/trace/verifier),$(BPF_CLANGS:%=bpf-objects-%))
