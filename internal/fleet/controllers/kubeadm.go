package controllers

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
	"github.com/pinnace-k8s/pinnace/internal/fleet/boot"
)

// reservedFlags follow from the Cluster, the Machine or the provider, or would reach beyond the machine.
const reservedFlags = " advertise-address apply cluster-cidr cluster-domain container-runtime-endpoint detach dir fleet hostname-override" +
	" kubernetes-version listen node-ip resolv-conf runtime service-cluster-ip-range store token "

// translation is a KubeadmConfigSpec in Pinnace's terms.
type translation struct {
	command    string
	args       boot.Args
	files      []bootstrapv1.File
	unhonoured []string
}

// translate takes out of a copy of the spec what it can honour. Whatever is left is reported.
func (p *pass) translate(given bootstrapv1.KubeadmConfigSpec, server bool) *translation {
	spec, t := given.DeepCopy(), &translation{command: boot.Worker}
	for i := range spec.Files {
		if file := &spec.Files[i]; file.Encoding == "" && !valueOf(file.Append) && file.ContentFormat == "" {
			t.files, *file = append(t.files, *file), bootstrapv1.File{}
		}
	}
	if spec.Format == boot.Format {
		spec.Format = ""
	}
	if server {
		t.command = boot.Server
		p.translateServer(t, &spec.ClusterConfiguration)
		p.translateNode(t, "initConfiguration", &spec.InitConfiguration.NodeRegistration)
	}
	p.translateNode(t, "joinConfiguration", &spec.JoinConfiguration.NodeRegistration)
	if server && given.InitConfiguration.NodeRegistration.Taints == nil && given.JoinConfiguration.NodeRegistration.Taints == nil {
		t.args = t.args.With("register-with-taints", controlPlaneRole+":"+string(corev1.TaintEffectNoSchedule))
	}
	left, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(spec) // it was decoded from that form
	t.unhonoured = append(t.unhonoured, setPaths("", left)...)
	return t
}

func (p *pass) translateServer(t *translation, c *bootstrapv1.ClusterConfiguration) {
	p.translateArgs(t, "clusterConfiguration.apiServer.extraArgs", "", &c.APIServer.ExtraArgs)
	p.translateArgs(t, "clusterConfiguration.controllerManager.extraArgs", "", &c.ControllerManager.ExtraArgs)
	p.translateArgs(t, "clusterConfiguration.scheduler.extraArgs", "scheduler-config", &c.Scheduler.ExtraArgs)
	t.args, c.APIServer.CertSANs = t.args.With("tls-san", strings.Join(c.APIServer.CertSANs, ",")), nil
	if etcd := c.Etcd.External; len(etcd.Endpoints) > 0 {
		t.args = t.args.With("store", "etcd").With("etcd-servers", strings.Join(etcd.Endpoints, ",")).
			With("etcd-cafile", etcd.CAFile).With("etcd-certfile", etcd.CertFile).With("etcd-keyfile", etcd.KeyFile)
		c.Etcd.External = bootstrapv1.ExternalEtcd{}
	}
}

func (p *pass) translateNode(t *translation, path string, node *bootstrapv1.NodeRegistrationOptions) {
	p.translateArgs(t, path+".nodeRegistration.kubeletExtraArgs", "kubelet-config", &node.KubeletExtraArgs)
	for _, taint := range valueOf(node.Taints) {
		t.args = t.args.With("register-with-taints", taint.ToString())
	}
	node.Taints = nil
	if node.ImagePullPolicy == corev1.PullIfNotPresent { // the default; no image is pulled to join
		node.ImagePullPolicy = ""
	}
}

// translateArgs passes on the flags that the command has. A component's --config goes by the name configFlag.
func (p *pass) translateArgs(t *translation, path, configFlag string, args *[]bootstrapv1.Arg) {
	for _, arg := range *args {
		name, value := arg.Name, valueOf(arg.Value)
		if name == "config" {
			name = configFlag
		}
		switch {
		case name == "cloud-provider" && value == "external" && configFlag != "kubelet-config": // Pinnace has no cloud controllers to turn off
		case strings.Contains(reservedFlags, " "+name+" ") || strings.HasPrefix(name, "etcd-") || strings.HasPrefix(name, "sim-") || !p.HasFlag(t.command, name):
			t.unhonoured = append(t.unhonoured, fmt.Sprintf("%s[%s]", path, arg.Name))
		case namesFile(name) && !slices.ContainsFunc(t.files, func(file bootstrapv1.File) bool { return file.Path == value }):
			t.unhonoured = append(t.unhonoured, fmt.Sprintf("%s[%s], which must name one of files", path, arg.Name))
		default:
			t.args = t.args.With(name, value)
		}
	}
	*args = nil
}

// namesFile picks out the flags by which a machine that shares its host could read or write that host's files.
func namesFile(flag string) bool {
	return slices.ContainsFunc([]string{"file", "path", "config", "dir"}, func(word string) bool { return strings.HasSuffix(flag, word) })
}

// setPaths lists the fields that have a value.
func setPaths(path string, value any) (paths []string) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			paths = append(paths, setPaths(strings.TrimPrefix(path+"."+name, "."), value[name])...)
		}
	case []any:
		if slices.ContainsFunc(value, func(item any) bool { return setPaths(path, item) != nil }) {
			return []string{path}
		}
	default:
		if value != "" {
			return []string{path}
		}
	}
	return paths
}

func (p *pass) reportUnhonoured(obj api.Conditioned, settings []string) {
	network := p.cluster.Spec.ClusterNetwork
	if _, isControlPlane := obj.(*controlPlane); isControlPlane && len(network.Pods.CIDRBlocks) > 1 {
		settings = append(settings, "the Cluster's clusterNetwork.pods.cidrBlocks after the first")
	}
	var ignored obstacle
	if len(settings) > 0 {
		ignored = obstacle{"NotHonoured", "Pinnace cannot honour these settings, and goes on without them: " + strings.Join(settings, "; ")}
	}
	p.warnOnce(obj, honouredCondition, ignored)
	p.unless(obj, honouredCondition, "Honoured", ignored)
}
