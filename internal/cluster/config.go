package cluster

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/audit"
	"github.com/pinnace-k8s/pinnace/internal/auth"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/manager"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/membership"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd"
	"github.com/pinnace-k8s/pinnace/internal/systemd"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// The values of Config.Store.
const (
	StoreMemory = "memory"
	StoreDisk   = "disk"
	StoreEtcd   = "etcd"
)

// The values of Config.Runtime.
const (
	RuntimeAuto = "auto"
	RuntimeOCI  = "oci"
	RuntimeCRI  = "cri"
	RuntimeNone = "none"
)

// Config describes a cluster. The zero value is one in memory, on a free loopback port, with no nodes.
type Config struct {
	// Dir keeps keys and data. The caller must hold its lock. Empty means that nothing is written anywhere.
	Dir datadir.Dir
	// Store is StoreDisk or StoreEtcd, which need Dir, or StoreMemory. Empty means memory.
	Store string
	// Etcd says how to reach etcd, for StoreEtcd.
	Etcd etcd.Config
	// ClusterSecretFile holds the secret that seals the cluster's keys in etcd. Empty means a file in Dir.
	ClusterSecretFile string
	// Listen is the API's host and port. Empty means a free port on loopback.
	Listen string
	// AdvertiseAddress is where other machines reach the API. Empty means that of Listen, or of the default route.
	AdvertiseAddress netip.Addr
	// TLSSANs are further names and addresses for the API's certificate.
	TLSSANs []string
	// Release chooses the version, gates and APIs.
	Release release.Options
	// Runtime runs the pods of this machine's node: "auto", "oci", "cri" or "none". Empty means none.
	Runtime string
	// RegistryConfig is a file of mirrors, CAs and logins for the built-in runtime's pulls. Empty means none.
	RegistryConfig string
	// Settings configure this machine's node, as they would a kubelet. Nil means the defaults.
	Settings *nodeconfig.Settings
	// Rootless is set by a program that runs as an ordinary user.
	Rootless Rootless
	// SimNodes is the number of simulated nodes.
	SimNodes int
	// SimShape is what they are like.
	SimShape simulated.Shape
	// ClusterCIDR is the range of pod addresses. Empty means 10.244.0.0/16.
	ClusterCIDR netip.Prefix
	// PodNetwork carries pods' packets between machines: "vxlan" or "direct". Empty means vxlan.
	PodNetwork string
	// Controllers selects controllers and the scheduler, as --controllers does. Nil means all.
	Controllers []string
	// ControllerOptions tune the controllers. Their ClusterCIDRs come from ClusterCIDR.
	ControllerOptions controller.Options
	// SchedulerConfig is the path of a KubeSchedulerConfiguration file. Empty means the default profile alone.
	SchedulerConfig string
	// SchedulerPlugins are added to the scheduler's own.
	SchedulerPlugins []scheduling.Definition
	// EnableAdmission and DisableAdmission name admission plugins.
	EnableAdmission, DisableAdmission []string
	// Authentication adds ways to be let in.
	Authentication auth.AuthenticationOptions
	// Authorization chooses the authorizers.
	Authorization auth.AuthorizationOptions
	// ServiceCIDRs are the ranges of cluster IPs, one per family. Empty means 10.96.0.0/16.
	ServiceCIDRs []netip.Prefix
	// NodePorts is the range of node ports. Empty means 30000-32767.
	NodePorts utilnet.PortRange
	// EventTTL is how long events are kept. Zero means an hour.
	EventTTL time.Duration
	// CRDs lists manifest files and folders of which only the CustomResourceDefinitions are applied.
	CRDs []string
	// Apply lists manifest files and folders that are applied before Start returns.
	Apply []string
	// TracingConfigFile is the path of a TracingConfiguration. Empty means no tracing.
	TracingConfigFile string
	// Audit says what is logged, and where.
	Audit audit.Config
	// EncryptionConfigFile is the path of an EncryptionConfiguration. Empty means that nothing is encrypted.
	EncryptionConfigFile string
	// Snapshots are saved by the server itself.
	Snapshots SnapshotSchedule
	// Inflight bounds the requests that run at once.
	Inflight Inflight
	// ServiceManager has the watchdog that the cluster feeds.
	ServiceManager systemd.Manager
	// Flags are what /flagz shows. No value may be a secret.
	Flags map[string]string
	// Clock is workload time. Nil means real time.
	Clock queue.Clock
	// Extension adds kinds and controllers. Nil means none.
	Extension Extension
	// Intercept, if set, wraps the serving of each authorized request.
	Intercept apiserver.Filter
	// Log receives the cluster's log. Nil means silence.
	Log *slog.Logger

	carried func() store.Backend // the objects of a cluster in memory, over a restart
}

func (c Config) withDefaults() Config {
	c.Store = cmp.Or(c.Store, StoreMemory)
	c.Controllers = c.selectedControllers()
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:0")
	c.Runtime = cmp.Or(c.Runtime, RuntimeNone)
	c.Settings = c.Settings.OrDefault()
	c.ClusterCIDR = cmp.Or(c.ClusterCIDR, netip.MustParsePrefix("10.244.0.0/16"))
	c.PodNetwork = cmp.Or(c.PodNetwork, membership.VXLAN)
	c.NodePorts = cmp.Or(c.NodePorts, utilnet.PortRange{Base: 30000, Size: 2768})
	c.EventTTL = cmp.Or(c.EventTTL, time.Hour)
	if len(c.ServiceCIDRs) == 0 {
		c.ServiceCIDRs = []netip.Prefix{netip.MustParsePrefix("10.96.0.0/16")}
	}
	if c.Clock == nil {
		c.Clock = clock.RealClock{}
	}
	if c.Log == nil {
		c.Log = slog.New(slog.DiscardHandler)
	}
	return c
}

// settings checks what can be checked before anything is started.
func (c *Config) settings() (kinds.Settings, error) {
	settings := kinds.Settings{NodePorts: c.NodePorts}
	if err := cmp.Or(c.checkStore(), c.checkTLSSANs()); err != nil {
		return settings, err
	}
	if c.Runtime != RuntimeAuto && c.Runtime != RuntimeOCI && c.Runtime != RuntimeCRI && c.Runtime != RuntimeNone {
		return settings, fmt.Errorf("--runtime %s is not available: choose %s, %s, %s or %s", c.Runtime, RuntimeAuto, RuntimeOCI, RuntimeCRI, RuntimeNone)
	}
	if c.PodNetwork != membership.VXLAN && c.PodNetwork != membership.Direct {
		return settings, fmt.Errorf("--pod-network %s is not available: choose %s or %s", c.PodNetwork, membership.VXLAN, membership.Direct)
	}
	if c.EventTTL < 0 {
		return settings, fmt.Errorf("--event-ttl %s is negative: give a duration such as 1h", c.EventTTL)
	}
	if n := len(c.ServiceCIDRs); n > 2 || n == 2 && c.ServiceCIDRs[0].Addr().Is4() == c.ServiceCIDRs[1].Addr().Is4() {
		return settings, fmt.Errorf("--service-cluster-ip-range has %d ranges: give at most one for IPv4 and one for IPv6", n)
	}
	for _, cidr := range c.ServiceCIDRs {
		if cidr.Addr().BitLen()-cidr.Bits() < 2 {
			return settings, fmt.Errorf("--service-cluster-ip-range %s is too small: give one such as 10.96.0.0/16", cidr)
		}
		settings.ServiceCIDRs = append(settings.ServiceCIDRs, cidr.Masked())
	}
	if err := manager.Check(c.Controllers); err != nil {
		return settings, err
	}
	var err error
	if settings.Release, err = release.New(c.Release); err != nil {
		return settings, err
	}
	_, err = simulated.NewGPUPublisher(c.SimNodes, c.SimShape.GPUs, settings.Release)
	return settings, err
}
