package pinnace

import (
	"log/slog"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// Config describes a cluster. The zero value is a control plane in memory, with no nodes.
type Config struct {
	// KubernetesVersion is the API that is served, such as "1.32". Empty means 1.32.
	KubernetesVersion string
	// FeatureGates sets gates by their names in Kubernetes. Nil means Pinnace's defaults.
	FeatureGates map[string]bool
	// RuntimeConfig turns APIs on or off as --runtime-config does, such as {"coordination.k8s.io/v1alpha2": "true"}.
	RuntimeConfig map[string]string
	// UpstreamDefaults turns off the gates and APIs that are on in Pinnace and off in Kubernetes.
	UpstreamDefaults bool
	// Controllers selects controllers and the scheduler as --controllers does, such as {"*", "-deployment-controller"}.
	// Nil means all, and an empty slice none.
	Controllers []string
	// EnableAdmissionPlugins and DisableAdmissionPlugins change the default set, as the flags of those names do.
	EnableAdmissionPlugins, DisableAdmissionPlugins []string

	// SimNodes is the number of simulated nodes, named sim-0, sim-1 and so on. Their pods go through the whole
	// lifecycle, and run no process.
	SimNodes int
	// SimCapacity changes or adds to what each of them has. Nil means 32 CPUs, 128 GiB and 110 pods.
	SimCapacity corev1.ResourceList
	// SimLabels are added to each of them.
	SimLabels map[string]string
	// SimZones are dealt out to them in turn. Nil means no zone.
	SimZones []string
	// SimGPUs are published for them as devices. Nil means none.
	SimGPUs []SimGPUs

	// SchedulerPlugins are added to the scheduler's own.
	SchedulerPlugins []scheduling.Definition
	// SchedulerConfig is the path of a KubeSchedulerConfiguration. Empty means the default profile alone.
	SchedulerConfig string

	// CRDs are YAML or JSON files, or folders of them. Their CustomResourceDefinitions are served when Start returns,
	// and their other objects are passed over.
	CRDs []string
	// Manifests are such files or folders, all of whose objects are applied before Start returns.
	Manifests []string

	// Logger receives the cluster's log. Nil means silence.
	Logger *slog.Logger
}

// SimGPUs are some alike GPUs in each simulated node. Pods get them through claims of the DeviceClass
// "gpu.sim.pinnace".
type SimGPUs struct {
	// Count is how many a node has. Zero means one.
	Count int
	// Model is their attribute "model", such as "H100".
	Model string
	// Memory is their capacity "memory", such as "80Gi".
	Memory string
	// NUMANode is their attribute "numa".
	NUMANode int
	// Nodes names the nodes that have them, such as "sim-0". Empty means all.
	Nodes []string
}

func (c Config) internal() cluster.Config {
	shape := simulated.Shape{Capacity: c.SimCapacity, Labels: c.SimLabels, Zones: c.SimZones}
	for _, gpus := range c.SimGPUs {
		shape.GPUs = append(shape.GPUs, simulated.GPUs(gpus))
	}
	return cluster.Config{
		Release: release.Options{
			Version: c.KubernetesVersion, FeatureGates: c.FeatureGates, RuntimeConfig: c.RuntimeConfig, UpstreamDefaults: c.UpstreamDefaults,
		},
		Controllers: c.Controllers, EnableAdmission: c.EnableAdmissionPlugins, DisableAdmission: c.DisableAdmissionPlugins,
		SimNodes: c.SimNodes, SimShape: shape,
		SchedulerPlugins: c.SchedulerPlugins, SchedulerConfig: c.SchedulerConfig,
		CRDs: c.CRDs, Apply: c.Manifests, Log: c.Logger,
	}
}
