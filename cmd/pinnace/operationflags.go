package main

import (
	"github.com/spf13/pflag"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
)

// registerOperationFlags adds the flags of audit, encryption at rest, snapshots, and priority and fairness.
func registerOperationFlags(flags *pflag.FlagSet, config *cluster.Config) {
	flags.StringVar(&config.Audit.PolicyFile, "audit-policy-file", "", "an audit Policy `file`, which says what is logged")
	flags.StringVar(&config.Audit.LogPath, "audit-log-path", "", "the audit log's `file`, or - for standard output")
	flags.IntVar(&config.Audit.MaxSize, "audit-log-maxsize", 0, "the `megabytes` at which the audit log is rotated; 0 means 100")
	flags.IntVar(&config.Audit.MaxBackups, "audit-log-maxbackup", 0, "how many rotated audit logs are kept; 0 means all")
	flags.IntVar(&config.Audit.MaxAge, "audit-log-maxage", 0, "the `days` for which rotated audit logs are kept; 0 means for ever")
	flags.StringVar(&config.EncryptionConfigFile, "encryption-provider-config", "", "an EncryptionConfiguration `file`, to encrypt objects on disk")
	flags.DurationVar(&config.Snapshots.Every, "snapshot-every", 0, "how often the server saves a snapshot, such as 6h; 0 means never")
	flags.IntVar(&config.Snapshots.Keep, "snapshot-keep", cluster.DefaultSnapshotsKept, "how many of those snapshots are kept")
	flags.StringVar(&config.Snapshots.Dir, "snapshot-dir", "", "their `folder` (default: snapshots in the cluster's folder)")
	flags.IntVar(&config.Inflight.MaxRequests, "max-requests-inflight", cluster.DefaultMaxRequests, "with --max-mutating-requests-inflight, the seats that priority levels share")
	flags.IntVar(&config.Inflight.MaxMutatingRequests, "max-mutating-requests-inflight", cluster.DefaultMaxMutatingRequests, "added to --max-requests-inflight; if both are 0, both have their defaults")
}
