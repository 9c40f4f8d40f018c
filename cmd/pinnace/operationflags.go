package main

import (
	"github.com/spf13/pflag"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
)

// registerOperationFlags adds the flags of priority and fairness.
func registerOperationFlags(flags *pflag.FlagSet, config *cluster.Config) {
	flags.IntVar(&config.Inflight.MaxRequests, "max-requests-inflight", cluster.DefaultMaxRequests, "with --max-mutating-requests-inflight, the seats that priority levels share")
	flags.IntVar(&config.Inflight.MaxMutatingRequests, "max-mutating-requests-inflight", cluster.DefaultMaxMutatingRequests, "added to --max-requests-inflight; if both are 0, both have their defaults")
}
