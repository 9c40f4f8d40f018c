package main

import (
	"net/netip"
	"time"

	"github.com/spf13/pflag"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd"
)

// registerServerFlags adds the flags by which servers find etcd, and other machines find the servers.
func registerServerFlags(flags *pflag.FlagSet, config *cluster.Config) {
	flags.StringSliceVar(&config.Etcd.Servers, "etcd-servers", nil, "the client `URLs` of etcd's members, for --store etcd")
	flags.StringVar(&config.Etcd.CAFile, "etcd-cafile", "", "the `file` of the CA that signed etcd's certificates")
	flags.StringVar(&config.Etcd.CertFile, "etcd-certfile", "", "the `file` of the client certificate for etcd")
	flags.StringVar(&config.Etcd.KeyFile, "etcd-keyfile", "", "the `file` of that certificate's key")
	flags.StringVar(&config.Etcd.Prefix, "etcd-prefix", "", "what this cluster's keys in etcd start with (default "+etcd.DefaultPrefix+")")
	flags.DurationVar(&config.Etcd.CompactionInterval, "etcd-compaction-interval", 5*time.Minute, "how often etcd is compacted; 0 means never")
	flags.StringVar(&config.ClusterSecretFile, "cluster-secret-file", "", "a `file`, the same for all servers, whose secret seals their keys in etcd (default DIR/pki/cluster.secret)")
	flags.TextVar(&config.AdvertiseAddress, "advertise-address", netip.Addr{}, "the `IP` at which other machines reach this server (default that of --listen, or of the default route)")
	flags.StringSliceVar(&config.TLSSANs, "tls-san", nil, "further `names` and addresses for the API's certificate, such as a load balancer's")
}
