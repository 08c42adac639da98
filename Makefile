GO ?= go

# links DIR: each binary picks its command from the name that it is called by.
links = cd $(1) && for name in salt-run salt-key salt-cp; do ln -sfn salt $$name; done && ln -sfn salt-minion salt-call

.PHONY: run build build-race test test-system bench lint docs clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -ldflags '-s -w' -o bin/ ./cmd/...
	@$(call links,bin)

build-race:
	CGO_ENABLED=1 $(GO) build -race -trimpath -o bin/race/ ./cmd/...
	@$(call links,bin/race)

run: build
	@etc/demo/run

test: build-race
	BRINE_BIN=$(CURDIR)/bin/race CGO_ENABLED=1 $(GO) test -race -trimpath ./...

test-system: build
	BRINE_BIN=$(CURDIR)/bin $(GO) test -tags system -count=1 -timeout 30m ./test/system

# bench fills one table of docs/performance.md: make bench GROUP=wide ROWS=recurse
GROUP ?= lead
bench: build
	CGO_ENABLED=0 $(GO) run -trimpath ./test/bench -group $(GROUP) -rows '$(ROWS)'

lint:
	$(GO) vet -tags system ./...
	golangci-lint run

# docs rewrites the pages that are generated from the declarations.
docs:
	$(GO) test ./internal/master -run TestReference -update

clean:
	rm -rf bin dist
