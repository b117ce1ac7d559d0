KAFKA_VERSIONS ?= 4.4.0 4.0.2 3.9.2
CHAOS_SEEDS ?= 3000
CHAOS_FIRST ?= 1
CHAOS_FLAGS ?= -kadm
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
# The seed of the property tests; 0 draws a new one.
export RAPID_SEED ?= 1

LINT_VERSION := v2.15.0
LINT_DIR := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kroute/golangci-lint-$(LINT_VERSION)
LINT := $(LINT_DIR)/golangci-lint
# The race detector needs a C compiler, except on macOS.
CAN_RACE := $(filter 1 darwin,$(shell go env CGO_ENABLED GOOS))

.PHONY: test lint conformance kafka bench chaos dist docs

# The race detector gets one core: it crashes when timers of a synctest bubble
# fire on two at once (go.dev/issue/78156). It leaves out the few tests of size,
# which take minutes under it and run no other code.
test:
	go build ./...
	go test -timeout 15m ./...
	$(if $(CAN_RACE),go test -race -short -cpu 1 -timeout 15m ./...)

lint: $(LINT)
	$(LINT) run --allow-parallel-runners ./...
	cd brokerlab/conformance && $(LINT) run --allow-parallel-runners ./...

$(LINT):
	GOBIN=$(LINT_DIR) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

conformance:
	@set -e; cd brokerlab/conformance; for version in $(KAFKA_VERSIONS); do \
		echo "Kafka $$version"; \
		KAFKA_VERSION=$$version go test -count=1 -p 1 -timeout 30m ./...; \
	done

kafka:
	@cd brokerlab/conformance && go run ./cmd/kafka

bench:
	@cd brokerlab/conformance && go run ./cmd/bench $(BENCH)

chaos:
	GOGC=400 go test -count=1 -timeout 0 -tags synctests -v ./resolver/internal/chaos \
		-first $(CHAOS_FIRST) -seeds $(CHAOS_SEEDS) $(CHAOS_FLAGS)

docs:
	go test ./routing ./cli -run 'Docs|Reference' -update

dist:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=kroute_$(VERSION)_$${os}_$$arch; \
		echo $$name; mkdir -p dist/$$name; cp -R README.md CHANGELOG.md docs dist/$$name; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -o dist/$$name/ \
			-ldflags '-s -w -X github.com/kroute/kroute/cli/internal/app.version=$(VERSION)' ./cli/kroute; \
		if [ $$os = windows ]; then (cd dist && zip -qr $$name.zip $$name); \
		else tar -C dist -czf dist/$$name.tar.gz $$name; fi; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 kroute_* > SHA256SUMS
