GO ?= go
BUILD = CGO_ENABLED=0 $(GO) build -trimpath -ldflags '-s -w'

.PHONY: build
build:
	$(BUILD) -o bin/ ./cmd/...
	@cd bin && for name in salt-run salt-key salt-cp; do ln -sf salt $$name; done && ln -sf salt-minion salt-call
