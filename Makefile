# Tool versions are pinned here, so that go.mod lists only the product's dependencies. They are installed in .tools.
TOOLS := \
	github.com/bufbuild/buf/cmd/buf@v1.76.0 \
	google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12 \
	connectrpc.com/connect/v2/cmd/protoc-gen-connect-go@v2.2.0 \
	github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1 \
	github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
# Only `make clients` uses grpcurl.
GRPCURL := github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.4
BIN := $(CURDIR)/.tools
GENERATED := gen internal/gateway/orbit/gen internal/platform/postgres/store docs/reference/reasons.md docs/setup.schema.json docs/reference/setup-file.md docs/reference/cli.md
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell git describe --tags --always --dirty)
export PATH := $(BIN):$(PATH)

.PHONY: help generate check-generated lint test sandbox bench chaos clients dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' Makefile

generate: $(BIN)/installed ## Regenerate the code from proto/ and db/, the reference pages and the setup file's schema
	$(BIN)/buf generate
	$(BIN)/buf generate --template internal/gateway/orbit/buf.gen.yaml
	$(BIN)/sqlc generate
	go run ./internal/errors/reasonsdoc >docs/reference/reasons.md
	go run ./internal/setup/setupdoc schema >docs/setup.schema.json
	go run ./internal/setup/setupdoc markdown >docs/reference/setup-file.md
	go test ./cmd/broker -run TestReference -update

check-generated: generate ## Fail if the generated files differ from the committed ones
	@test -z "$$(git status --porcelain -- $(GENERATED) | tee /dev/stderr)"

lint: $(BIN)/installed ## Lint the Go code and the protobuf files
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code
	go vet ./...
	$(BIN)/golangci-lint run

test: ## Run the unit and integration tests
	go test ./...

sandbox: ## Test the worker's sandbox; requires Linux, bubblewrap, ssh and Node.js 26
	go test -tags sandbox -run TestSandbox ./integration

bench: ## Benchmark a broker process with Postgres; pass flags in ARGS
	go run ./bench $(ARGS)

chaos: ## Run the long form of the fault-injection tests, and print each result
	BROKER_CHAOS=long go test ./integration/chaos -count=1 -timeout=60m -v

clients: ## Test with the MCP conformance suite, the TypeScript SDK and grpcurl; requires Node.js 26
	GOBIN=$(BIN) go install $(GRPCURL)
	go build -o $(BIN)/broker ./cmd/broker
	cd integration/clients && npm ci --no-audit --no-fund && npm test

dist: README.md LICENSE ## Build release archives and their checksums in dist/; VERSION sets the version
	@test -n "$(VERSION)" || { echo "Outside a git checkout, give the version: make dist VERSION=v1.2.3" >&2; exit 1; }
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=broker_$(VERSION)_$${os}_$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch \
			go build -trimpath -ldflags '-s -w -X main.release=$(VERSION)' -o dist/$$name/broker ./cmd/broker; \
		cp $^ dist/$$name; \
		tar -C dist --owner=0 --group=0 --numeric-owner -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz >SHA256SUMS

$(BIN)/installed: Makefile
	for tool in $(TOOLS); do GOBIN=$(BIN) go install $$tool || exit; done
	touch $@
