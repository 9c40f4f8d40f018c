# One set of build flags for everything, so that the k8s.io modules are compiled once.
export CGO_ENABLED := 0
export GOFLAGS := $(GOFLAGS) -trimpath -tags=grpcnotrace
export PATH := $(CURDIR)/bin:$(PATH)

# The invariants tag makes the store check that nobody has changed a stored object. Vetting is make lint's.
TEST := go test -vet=off -tags=grpcnotrace,invariants -timeout=30m
RUNC := $(if $(shell command -v runc),,bin/runc)
ifneq ($(shell uname),Linux)
RUNC :=
endif

.PHONY: build install uninstall dist test-dist demo test test-clients test-cgroup2 test-etcd test-failover test-fleet test-race test-versions test-endurance test-reference fuzz lint cross bench bench-scale bench-etcd clean

build:
	go build -o bin/ ./cmd/pinnace

PREFIX ?= /usr/local
INSTALL_RUNC := $(if $(filter Linux,$(shell uname)),bin/runc)
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install: $(INSTALL_RUNC)
	packaging/install-clone $(INSTALL_RUNC)

uninstall:
	packaging/install.sh --uninstall

# Linux on another architecture needs a C cross compiler, for runc.
DIST_PLATFORMS ?= linux/$(shell go env GOHOSTARCH) darwin/arm64 darwin/amd64 windows/amd64
dist:
	packaging/dist $(DIST_PLATFORMS)

demo: build $(if $(shell command -v kubectl),,bin/kubectl) $(RUNC)
	go build -o bin/demo-web ./examples/demo/web
	go run ./examples/demo/mkimage bin/demo-web demo/web:1 bin/demo-web.tar
	examples/demo/demo.sh

test: build bin/kubectl $(RUNC)
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace $(TEST) ./...

# Helm, the newest kubectl and a controller-runtime operator, which take some minutes to build.
test-clients: build bin/kubectl bin/kubectl-newest bin/helm bin/operator $(RUNC)
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace PINNACE_TEST_CLIENTS=1 $(TEST) -run TestClients ./test
	go -C examples/operator test -vet=off ./...

# What make dist has left in dist/, and the last commit's make install and go install. It needs root.
test-dist: build bin/kubectl bin/runc bin/debian.tar
	go mod download
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace PINNACE_TEST_DIST=1 CI=true $(TEST) -timeout=1h -count=1 -run TestDist ./test

# The runtime on cgroup v2, in an emulated machine.
test-cgroup2: $(RUNC)
	test/cgroup2/run

# The tests that start clusters in memory, with each on an etcd of its own instead.
test-etcd: build bin/kubectl
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace PINNACE_TEST_ON_ETCD=1 $(TEST) -count=1 ./test/access ./test/api ./test/operations ./test/parity ./test/policy ./test/protocol ./test/workloads

# Every recorded answer of the Kubernetes versions other than the default, of which make test asks a sample.
test-versions:
	$(TEST) -count=1 -v -run OtherVersions ./test/parity -every

# The library under the race detector, which needs cgo and so compiles everything once more.
test-race:
	CGO_ENABLED=1 go -C examples/operator test -vet=off -race ./...

# Three etcd members, three servers and two nodes, under a visitor, while each server and member is killed. It needs root.
test-failover: build bin/kubectl $(RUNC)
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace PINNACE_TEST_FAILOVER=1 CI=true $(TEST) -count=1 -run TestFailover ./test

# A local cluster of three servers and two workers is upgraded under a visitor, and loses a worker. It needs root.
test-fleet: build bin/kubectl $(RUNC)
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace PINNACE_TEST_FLEET=1 CI=true $(TEST) -count=1 -run TestFleetUpgrade ./test

# A full node, then ENDURANCE pod starts and stops with kills of the server between them. It needs root.
ENDURANCE := 1000
test-endurance: build bin/kubectl $(RUNC)
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace PINNACE_TEST_ENDURANCE=$(ENDURANCE) CI=true $(TEST) -timeout=2h -count=1 -run TestEndurance ./test

# REFERENCE_BIN names a folder with etcd, kubelet and the kube-* programs of Kubernetes 1.32.
# REFERENCE_BIN_1_31 names one of 1.31, for the upgrade check, whose tests skip without it.
test-reference: build bin/kubectl $(RUNC)
	@test -x "$(REFERENCE_BIN)/kube-apiserver" || { echo "set REFERENCE_BIN to a folder with etcd, kubelet and the kube-* programs of Kubernetes 1.32"; exit 1; }
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace $(TEST) -count=1 ./test/parity
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace $(TEST) -count=1 -run Reference ./test ./test/workloads
	REFERENCE_BIN_1_31="$(REFERENCE_BIN_1_31)" $(TEST) -count=1 -v -run Reference ./internal/upgrade/check
	KUBEBUILDER_ASSETS=$(abspath $(REFERENCE_BIN)) go -C examples/operator test -count=1 -run TestSuite .

# Each fuzz target whose name matches FUZZ, for FUZZTIME. make test runs only their seeds.
FUZZTIME := 20s
FUZZ := .
fuzz:
	test/fuzz/run $(FUZZTIME) '$(FUZZ)'

lint: bin/golangci-lint
	set -e; for module in . examples/operator tools/schemagen tools/typecheck tools/kubectl tools/kubectl-1.32; do \
	  (cd $$module && golangci-lint run ./... && go vet -tags=grpcnotrace,invariants ./...); done

# A build for each platform would compile all the k8s.io modules again.
PLATFORMS := darwin/arm64,linux/arm64,windows/amd64
cross: bin/typecheck
	bin/typecheck $(PLATFORMS) ./...

bench: build $(RUNC)
	go run ./bench -pinnace bin/pinnace -reference "$(REFERENCE_BIN)" $(BENCH_FLAGS)
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace REFERENCE_BIN="$(REFERENCE_BIN)" go test -timeout=30m -run '^$$' -bench 'CreateToReady|Fleet' -benchtime 1x ./bench
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace go test -run '^$$' -bench Check10000Manifests -benchtime 3x ./bench

# 5,000 simulated nodes with 150,000 pods, and then 30 minutes of churn.
bench-scale: build
	go run ./bench -pinnace bin/pinnace -scenarios scale,churn

bench-etcd: build
	PINNACE_TEST_PROGRAM=$(CURDIR)/bin/pinnace REFERENCE_BIN="$(REFERENCE_BIN)" go test -timeout=30m -run '^$$' -bench Etcd -benchtime 7x ./bench

clean:
	rm -rf bin dist

bin/debian.tar:
	@command -v mmdebstrap >/dev/null || { echo "The package is tested in a Debian of its own: apt-get install mmdebstrap debian-archive-keyring"; exit 1; }
	mkdir -p bin
	mmdebstrap --variant=essential --include=systemd --format=tar bookworm $@.part
	mv $@.part $@

bin/kubectl: $(wildcard tools/kubectl-1.32/*)
	go -C tools/kubectl-1.32 build -o $(CURDIR)/$@ -ldflags '$(call kubectl_version,32,3)' .

bin/kubectl-newest: $(wildcard tools/kubectl/*)
	go -C tools/kubectl build -o $(CURDIR)/$@ -ldflags '$(call kubectl_version,37,2)' .

kubectl_version = $(foreach v,gitMajor=1 gitMinor=$1 gitVersion=v1.$1.$2,-X k8s.io/component-base/version.$v)

bin/helm: tools/helm/go.mod
	go -C tools/helm build -o $(CURDIR)/$@ helm.sh/helm/v4/cmd/helm

bin/operator: $(wildcard examples/operator/*.go) examples/operator/go.mod
	go -C examples/operator build -o $(CURDIR)/$@ .

bin/golangci-lint: tools/golangci-lint/go.mod
	go -C tools/golangci-lint build -o $(CURDIR)/$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

bin/typecheck: $(wildcard tools/typecheck/*)
	go -C tools/typecheck build -o $(CURDIR)/$@ .

bin/runc: tools/runc/go.mod
	@if pkg-config --exists libseccomp 2>/dev/null; then tags=seccomp; else tags=; \
	  echo "libseccomp's headers are missing, so this runc will refuse pods with a seccomp profile."; \
	  echo "To get them, install libseccomp-dev and pkg-config, then delete bin/runc and run make again."; fi; \
	echo "building runc"; \
	CGO_ENABLED=1 go -C tools/runc build -tags="$$tags" -o $(CURDIR)/$@ github.com/opencontainers/runc
