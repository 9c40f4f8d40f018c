version: "2"
run:
  build-tags: [grpcnotrace, invariants]
  allow-serial-runners: true
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, unconvert]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Errors that users match on keep Kubernetes' capitals and full stops.
      - linters: [staticcheck]
        text: ST1005
      # Pinnace serves the types and fields that k8s.io/api and Cluster API have deprecated.
      - linters: [staticcheck]
        text: 'SA1019: \(?(k8s\.io|sigs\.k8s\.io/cluster-api)/api/'
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        upstream:
          deny:
            - {pkg: k8s.io/kubernetes, desc: Pinnace is written anew}
            - {pkg: k8s.io/apiserver/pkg/registry/generic, desc: it would be a second write path}
            - {pkg: k8s.io/apiserver/pkg/storage/cacher, desc: it would be a second copy of the cluster}
            - {pkg: k8s.io/apiserver/pkg/endpoints/handlers$, desc: it would be a second write path}
        components:
          files:
            - "**/internal/controller/**"
            - "**/internal/scheduler/**"
            - "**/internal/agent/**"
            - "**/internal/runtime/**"
            - "**/internal/network/**"
            - "**/internal/admission/**"
            - "!$test"
          deny:
            - {pkg: github.com/pinnace-k8s/pinnace/internal/store, desc: components know only the client interface}
            - {pkg: github.com/pinnace-k8s/pinnace/internal/registry, desc: components know only the client interface}
            - {pkg: github.com/pinnace-k8s/pinnace/internal/apiserver, desc: components know only the client interface}
            - {pkg: github.com/pinnace-k8s/pinnace/internal/client/local, desc: components know only the client interface}
            - {pkg: github.com/pinnace-k8s/pinnace/internal/cluster, desc: imports point down}
        apiserver:
          files: ["**/internal/apiserver/**", "!$test"]
          deny:
            - {pkg: github.com/pinnace-k8s/pinnace/internal/store, desc: the server goes through the registry}
            - {pkg: github.com/pinnace-k8s/pinnace/internal/cluster, desc: imports point down}
        registry:
          files: ["**/internal/registry/**", "!$test"]
          deny:
            - {pkg: github.com/pinnace-k8s/pinnace/internal/apiserver, desc: imports point down}
            - {pkg: github.com/pinnace-k8s/pinnace/internal/cluster, desc: imports point down}
        foundations:
          files: ["**/internal/kinds/**", "**/internal/store/**", "**/internal/release/**", "!$test"]
          deny:
            - {pkg: github.com/pinnace-k8s/pinnace/internal/registry, desc: imports point down}
            - {pkg: github.com/pinnace-k8s/pinnace/internal/apiserver, desc: imports point down}
            - {pkg: github.com/pinnace-k8s/pinnace/internal/client, desc: imports point down}
            - {pkg: github.com/pinnace-k8s/pinnace/internal/cluster, desc: imports point down}
