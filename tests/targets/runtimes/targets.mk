# The Java programs, for any JVM from that of the default JDK on.
test-targets: $(TARGETS)/java/Harness.class

$(TARGETS)/java/Harness.class: $(wildcard tests/targets/runtimes/*.java)
	javac -J-XX:TieredStopAtLevel=1 -XDignore.symbol.file -d $(@D) $^
