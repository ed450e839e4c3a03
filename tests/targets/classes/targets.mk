# One C++ program, built in the ways that change where its vtables are and what names them.

CLASSES := $(TARGETS)/classes
CLASSES_CXX = $(CXX) -std=gnu++17 -Wall -Wextra -Werror
classes_pie := -fPIE
classes_fixed := -fno-PIE
classes_no_rtti := -fPIE -fno-rtti

test-targets: $(addprefix $(CLASSES)/,pie stripped fixed no_relro no_rtti split)

$(CLASSES)/libbase.so: $(addprefix tests/targets/classes/,base.cpp base.h)
	@mkdir -p $(@D)
	$(CLASSES_CXX) -fPIC -shared -s -o $@ $<

$(CLASSES)/%.o: $(addprefix tests/targets/classes/,objects.cpp base.h)
	@mkdir -p $(@D)
	$(CLASSES_CXX) $(classes_$*) -c -o $@ $<

$(CLASSES)/pie $(CLASSES)/stripped: $(CLASSES)/pie.o
$(CLASSES)/fixed $(CLASSES)/no_relro: $(CLASSES)/fixed.o
$(CLASSES)/no_rtti: $(CLASSES)/no_rtti.o
classes_link_stripped := -s
classes_link_fixed := -s -no-pie
classes_link_no_relro := -s -no-pie -Wl,-z,norelro

$(addprefix $(CLASSES)/,pie stripped fixed no_relro no_rtti): $(CLASSES)/libbase.so
	$(CXX) $(classes_link_$(@F)) -Wl,--build-id,-rpath,'$$ORIGIN' -o $@ $(filter %.o,$^) \
		-L$(CLASSES) -lbase

$(CLASSES)/split: $(CLASSES)/pie
	$(OBJCOPY) --only-keep-debug $< $@.debug
	$(OBJCOPY) --strip-all --add-gnu-debuglink=$@.debug $< $@
