test-targets: $(TARGETS)/descent

$(TARGETS)/descent: tests/targets/goroutines/descent.go
	$(GO_ENV) GOCACHE=$(abspath $(TARGETS))/go-cache GOPATH=$(abspath $(TARGETS))/go \
		go build -buildvcs=false -o $@ $<
