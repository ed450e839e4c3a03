# Two versions of one program, built in ways that change all but the names in the source.

BUILDS := $(TARGETS)/builds
build_old := -O0 -g
build_new := -O2 -g -DNEW
build_bare := -O2 -DNEW

test-targets: $(addprefix $(BUILDS)/,old new bare rust-0 rust-2)

$(addprefix $(BUILDS)/,old new bare): $(BUILDS)/%: tests/targets/builds/versions.cpp
	@mkdir -p $(@D)
	$(CXX) -std=gnu++17 -Wall -Wextra -Werror -fno-builtin -Wl,--build-id $(build_$*) -o $@ $<

$(BUILDS)/rust-%: tests/targets/builds/versions.rs
	@mkdir -p $(@D)
	$(RUSTC) $(RUST_FOR) -g -C opt-level=$* -C metadata=$* -o $@ $<
