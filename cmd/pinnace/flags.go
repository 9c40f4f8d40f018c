package main

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// upFlags are the flags of up. Most write straight into the cluster's config.
type upFlags struct {
	cluster.Config
	processFlags
	fleet         bool
	featureGates  []string
	runtimeConfig []string
	serviceCIDRs  []string
	simCapacity   []string
	simGPUs       []string
	simLabels     []string
	clusterCIDR   string
}

func (f *upFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.processFlags.register(flags)
	flags.StringVar(&f.Listen, "listen", "127.0.0.1:6443", "the API's `HOST:PORT`; port 0 picks a free one")
	flags.StringVar(&f.Store, "store", cluster.StoreDisk, "where objects are kept: disk, memory, or etcd for several servers")
	registerServerFlags(flags, &f.Config)
	flags.StringVar(&f.Runtime, "runtime", "auto", "what runs this machine's pods: auto, oci, cri for containerd, or none for no node")
	flags.StringVar(&f.RegistryConfig, "registry-config", "", "a `file` of mirrors, CAs and logins for image registries")
	flags.IntVar(&f.SimNodes, "sim-nodes", 0, "the number of simulated nodes")
	flags.StringSliceVar(&f.simCapacity, "sim-capacity", nil, "resources of each simulated node, such as cpu=4,memory=16Gi,example.com/gpu=2")
	flags.StringSliceVar(&f.SimShape.Zones, "sim-zones", nil, "zones that are dealt out to the simulated nodes in turn")
	flags.StringSliceVar(&f.simLabels, "sim-labels", nil, "labels of each simulated node, such as disk=ssd")
	flags.StringArrayVar(&f.simGPUs, "sim-gpus", nil, "GPUs of simulated nodes, such as "+gpusExample+"; may be repeated")
	flags.BoolVar(&f.fleet, "fleet", false, "serve Cluster API, and make the clusters that its objects declare")
	flags.StringArrayVar(&f.Apply, "apply", nil, "a manifest file or folder to apply at start; may be repeated")
	flags.StringSliceVar(&f.Controllers, "controllers", []string{"*"}, "controllers to run: * for all, NAME to add one, -NAME to leave one out")
	addControllerFlags(flags, &f.ControllerOptions)
	flags.StringVar(&f.SchedulerConfig, "scheduler-config", "", "a KubeSchedulerConfiguration `file` with the scheduler's profiles")
	flags.StringVar(&f.Release.Version, "kubernetes-version", "", "the Kubernetes `version` to serve, of "+strings.Join(slices.Sorted(slices.Values(release.Versions())), ", ")+" (default: that of the data, or 1.32)")
	flags.StringSliceVar(&f.featureGates, "feature-gates", nil, "gates to set, such as A=true,B=false")
	flags.StringSliceVar(&f.runtimeConfig, "runtime-config", nil, "APIs to turn on or off, such as resource.k8s.io/v1alpha3=false")
	flags.BoolVar(&f.Release.UpstreamDefaults, "upstream-defaults", false, "turn off the gates and APIs that only Pinnace turns on")
	flags.StringSliceVar(&f.EnableAdmission, "enable-admission-plugins", nil, "admission plugins to add to the default ones")
	flags.StringSliceVar(&f.DisableAdmission, "disable-admission-plugins", nil, "default admission plugins to leave out")
	registerAuthenticationFlags(flags, &f.Authentication)
	registerAuthorizationFlags(flags, &f.Authorization)
	flags.StringVar(&f.clusterCIDR, "cluster-cidr", "10.244.0.0/16", "the range of pod addresses")
	flags.StringVar(&f.PodNetwork, "pod-network", "vxlan", "how pods reach those of other machines: vxlan, or direct for plain routes within a subnet")
	flags.StringSliceVar(&f.serviceCIDRs, "service-cluster-ip-range", []string{"10.96.0.0/16"}, "the range of cluster IPs; give one of each family for dual stack")
	flags.Var(&f.NodePorts, "service-node-port-range", "the range of node ports (default 30000-32767)")
	registerOperationFlags(flags, &f.Config)
	flags.StringVar(&f.TracingConfigFile, "tracing-config-file", "", "a TracingConfiguration `file`, to export traces by OTLP")
	flags.DurationVar(&f.EventTTL, "event-ttl", time.Hour, "how long events are kept")

	for name, values := range map[string][]string{
		"runtime": {"auto", "oci", "cri", "none"}, "store": {cluster.StoreDisk, cluster.StoreMemory, cluster.StoreEtcd}, "log-level": {"debug", "info", "warn", "error"},
	} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
	}
}

// complete parses the flags that the config does not take as they are.
func (f *upFlags) complete() (err error) {
	if f.Release.FeatureGates, err = parseGates(f.featureGates); err != nil {
		return err
	}
	f.Release.RuntimeConfig = pairs(f.runtimeConfig)
	for _, text := range f.serviceCIDRs {
		cidr, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("--service-cluster-ip-range: %q is no range: give one such as 10.96.0.0/16", text)
		}
		f.ServiceCIDRs = append(f.ServiceCIDRs, cidr)
	}
	if f.ClusterCIDR, err = netip.ParsePrefix(f.clusterCIDR); err != nil {
		return fmt.Errorf("--cluster-cidr: %q is no range: give one such as 10.244.0.0/16", f.clusterCIDR)
	}
	if f.SimShape.GPUs, err = parseGPUs(f.simGPUs); err != nil {
		return err
	}
	f.SimShape.Labels, f.SimShape.Capacity = pairs(f.simLabels), corev1.ResourceList{}
	for name, value := range pairs(f.simCapacity) {
		if f.SimShape.Capacity[corev1.ResourceName(name)], err = resource.ParseQuantity(value); err != nil {
			return fmt.Errorf("--sim-capacity: %s needs an amount: write %[1]s=4 or %[1]s=16Gi", name)
		}
	}
	if f.Settings, err = f.kubelet.load(); err != nil {
		return err
	}
	for name, on := range f.Settings.FeatureGates {
		if _, given := f.Release.FeatureGates[name]; !given {
			f.Release.FeatureGates[name] = on
		}
	}
	if f.Controllers == nil {
		f.Controllers = []string{} // none, where nil would mean all
	}
	return nil
}

// shownFlags gives every flag's value. Secrets are passed in files, so none is among them.
func shownFlags(flags *pflag.FlagSet) map[string]string {
	shown := map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) { shown[flag.Name] = flag.Value.String() })
	return shown
}

func pairs(entries []string) map[string]string {
	values := map[string]string{}
	for _, entry := range entries {
		if name, value, _ := strings.Cut(entry, "="); entry != "" {
			values[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return values
}

func parseGates(entries []string) (map[string]bool, error) {
	gates := map[string]bool{}
	for name, value := range pairs(entries) {
		on, err := strconv.ParseBool(value)
		if err != nil {
			return nil, fmt.Errorf("--feature-gates: %s needs a value: write %[1]s=true or %[1]s=false", name)
		}
		gates[name] = on
	}
	return gates, nil
}
