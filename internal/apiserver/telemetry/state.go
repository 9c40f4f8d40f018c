package telemetry

import (
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// State collects the figures that are read at the time of a scrape.
type State struct {
	Registry *registry.Registry
	Release  *release.Release
	Checks   []apiserver.Check
	DataFile string // empty for a store in memory
}

// Describe sends nothing, which makes this an unchecked collector.
func (State) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s State) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	info := s.Release.Info()
	gauge("kubernetes_build_info", "1, with the version as labels.", 1, prometheus.Labels{
		"major": info.Major, "minor": info.Minor, "git_version": info.GitVersion, "git_commit": info.GitCommit, "git_tree_state": info.GitTreeState,
		"build_date": info.BuildDate, "go_version": info.GoVersion, "compiler": info.Compiler, "platform": info.Platform,
	})
	for _, gate := range s.Release.Gates() {
		gauge("kubernetes_feature_enabled", "Whether a feature gate is on.", oneIf(s.Release.Enabled(gate.Name)), prometheus.Labels{"name": gate.Name, "stage": string(gate.Stage)})
	}
	for _, check := range s.Checks {
		gauge("kubernetes_healthcheck", "Whether a health check passes.", oneIf(check.Run() == nil), prometheus.Labels{"name": check.Name, "type": "readyz"})
	}
	counts := s.Registry.Counts()
	counted := map[string]bool{}
	for _, kind := range s.Registry.Catalog().Kinds() {
		if resource := kind.StoredAs(); !kind.Transient && !counted[resource.String()] {
			counted[resource.String()] = true
			gauge("apiserver_storage_objects", "Stored objects.", float64(counts[resource]), prometheus.Labels{"resource": resource.String()})
		}
	}
	if file, err := os.Stat(s.DataFile); err == nil {
		gauge("apiserver_storage_size_bytes", "The size of the data file.", float64(file.Size()), prometheus.Labels{"storage_cluster_id": "etcd-0"})
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
