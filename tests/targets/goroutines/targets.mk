test-targets: $(TARGETS)/descent

$(TARGETS)/descent: tests/targets/goroutines/descent.go
	GOCACHE=$(abspath $(TARGETS))/go-cache GOPATH=$(abspath $(TARGETS))/go \
		go build -buildvcs=false -o $@ $<
