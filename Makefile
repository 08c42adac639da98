GO ?= go
NFPM ?= $(GO) run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system
ARCHES ?= amd64 arm64
# The last tag and the commits since, as 1.2.0 or 1.2.0+5.gabc1234. Without a tag, 0.0.0+ and the count of commits.
VERSION ?= $(or $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null | sed -E 's/^v//; s/-([0-9]+)-g/+\1.g/; s/-/~/g'),0.0.0+$(or $(shell git rev-list --count HEAD),0))

compile = CGO_ENABLED=0 $(GO) build -trimpath -ldflags '-s -w' -o $(1)/ ./cmd/...

# links DIR: each binary picks its command from the name that it is called by.
links = cd $(1) && for name in salt-run salt-key salt-cp; do ln -sfn salt $$name; done && ln -sfn salt-minion salt-call

.PHONY: run run-cluster test-cluster build install package build-race test test-system test-limits fuzz soak bench lint docs clean

build:
	$(call compile,bin)
	@$(call links,bin)
	@touch bin/.built

# After `make`, `sudo make install` needs no Go.
bin/.built: go.mod go.sum $(shell find cmd internal -type f -name '*.go')
	$(MAKE) build

install: bin/.built
	packaging/stage bin '$(DESTDIR)' '$(PREFIX)' '$(UNITDIR)' $$(cd bin && echo salt*)
	umask 022 && for role in master minion; do \
		config='$(DESTDIR)'/etc/salt/$$role && mkdir -p "$$config.d" && \
		{ [ -e "$$config" ] || [ -L "$$config" ] || install -m 640 etc/$$role "$$config"; } || exit; \
	done

package: $(ARCHES:%=package-%)

package-%: build
	GOOS=linux GOARCH=$* $(call compile,dist/$*)
	ARCH=$* VERSION='$(VERSION)' NFPM='$(NFPM)' packaging/build

build-race:
	CGO_ENABLED=1 $(GO) build -race -trimpath -o bin/race/ ./cmd/...
	@$(call links,bin/race)

run: build
	@etc/demo/run

run-cluster: build
	@etc/demo/run-cluster

test: build-race
	BRINE_BIN=$(CURDIR)/bin/race CGO_ENABLED=1 $(GO) test -race -trimpath ./...

test-system: build
	$(MAKE) package ARCHES=$$($(GO) env GOARCH)
	BRINE_VERSION='$(VERSION)' BRINE_BIN=$(CURDIR)/bin $(GO) test -tags system -count=1 -timeout 30m ./test/system

test-cluster: build
	BRINE_BIN=$(CURDIR)/bin $(GO) test -tags cluster -count=1 -timeout 20m -v ./test/cluster

test-limits: build
	BRINE_BIN=$(CURDIR)/bin $(GO) test -tags limits -count=1 ./test/limits

FUZZTIME ?= 10s
fuzz:
	@GO=$(GO) test/fuzz $(FUZZTIME)

# bench fills one table of docs/performance.md: make bench GROUP=wide ROWS=recurse
GROUP ?= lead
bench: build
	CGO_ENABLED=0 $(GO) run -trimpath ./test/bench -group $(GROUP) -rows '$(ROWS)'

# SOAK holds flags of test/soak, such as -events 10000 -length 2m.
soak: build
	BRINE_BIN=$(CURDIR)/bin $(GO) test -tags soak -count=1 ./test/fault
	BRINE_BIN=$(CURDIR)/bin $(GO) test -tags soak -count=1 -timeout 0 -v ./test/soak $(SOAK)

# With the flags of the tests, both reuse what those compiled.
lint: export GOFLAGS += -race -trimpath
lint: export CGO_ENABLED = 1
lint:
	$(GO) vet -tags cluster,limits,soak,system ./...
	golangci-lint run

# docs rewrites the pages that are generated from the declarations.
docs:
	$(GO) test ./internal/master -run TestReference -update

clean:
	rm -rf bin dist
