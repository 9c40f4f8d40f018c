package kubelettest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/reference"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

const (
	nodeName = "reference"
	nodeIP   = "10.200.0.1"
	// gates are those of Pinnace's defaults that concern a node.
	gates = "--feature-gates=InPlacePodVerticalScaling=true,PodLevelResources=true,PodLogsQuerySplitStreams=true"
)

const cniConfig = `{"cniVersion": "0.4.0", "name": "reference", "plugins": [
  {"type": "bridge", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}`

// kubeletConfig lets anyone in, as nothing outside the test's network can connect. The rest keeps the kubelet from
// asking for more than a nested machine has.
const kubeletConfig = `{
  "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
  "containerRuntimeEndpoint": %q, "volumePluginDir": %q, "podLogsDir": %q, "maxOpenFiles": %d,
  "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}}, "authorization": {"mode": "AlwaysAllow"},
  "oomScoreAdj": 0, "failSwapOn": false, "resolvConf": "", "clusterDNS": ["10.96.0.10"], "makeIPTablesUtilChains": false,
  "imageGCHighThresholdPercent": 100, "evictionHard": {"memory.available": "100Mi"}
}`

// Start returns the kubeconfig of a cluster that is ready for pods, and whose node has the archive's images. bin is
// the folder with etcd, kubelet and the kube-* programs. There is no kube-proxy and no DNS.
func Start(t testing.TB, bin string, archive []byte) string {
	t.Helper()
	programs, startKubelet := prepare(t, bin, archive)
	config, err := programs.StartAPI(t.Context(), gates, "--kubelet-preferred-address-types=InternalIP")
	check(t, err)
	check(t, programs.StartControllers(programs.Kubeconfig(), gates, "--leader-elect=false"))
	startKubelet("--kubeconfig", programs.Kubeconfig(),
		"--minimum-container-ttl-duration=1h") // Otherwise a restart that meets the collector loses its lastState.
	check(t, awaitNode(t.Context(), corev1client.NewForConfigOrDie(config)))
	return programs.Kubeconfig()
}

// Join starts a kubelet that gets its certificate with the credentials in a kubeconfig, and lets in only those callers
// whom the cluster's authority and its server allow.
func Join(t testing.TB, bin string, archive []byte, bootstrapKubeconfig, caFile string) {
	t.Helper()
	programs, startKubelet := prepare(t, bin, archive)
	startKubelet("--bootstrap-kubeconfig", bootstrapKubeconfig, "--kubeconfig", programs.Kubeconfig(), "--cert-dir", filepath.Join(programs.Dir, "pki"),
		"--anonymous-auth=false", "--authorization-mode=Webhook", "--client-ca-file", caFile)
}

func prepare(t testing.TB, bin string, archive []byte) (_ *reference.Programs, startKubelet func(flags ...string)) {
	t.Helper()
	containerd := runtimetest.StartContainerd(t)
	containerd.Import(t, archive)
	dir, err := os.MkdirTemp("", "reference") // It goes with the namespaces, after the pods' mounts.
	check(t, err)
	programs := &reference.Programs{Bin: bin, Dir: dir}
	t.Cleanup(func() {
		if programs.Stop(); t.Failed() {
			log, _ := os.ReadFile(programs.Log("kubelet"))
			t.Logf("the end of the kubelet's log:\n%s", log[max(0, len(log)-8000):])
		}
	})
	var files unix.Rlimit
	check(t, errors.Join(shieldMachine(), addAddress(), unix.Getrlimit(unix.RLIMIT_NOFILE, &files)))
	settings := filepath.Join(dir, "kubelet.json")
	check(t, errors.Join(
		os.WriteFile(filepath.Join(containerd.CNIDir, "reference.conflist"), []byte(cniConfig), 0o644),
		os.WriteFile(settings, fmt.Appendf(nil, kubeletConfig, containerd.Endpoint, filepath.Join(dir, "plugins"), filepath.Join(dir, "logs"), files.Max), 0o644),
	))
	return programs, func(flags ...string) {
		check(t, programs.Start("kubelet", append(flags, gates, "--config", settings,
			"--root-dir", filepath.Join(dir, "kubelet"), "--hostname-override", nodeName, "--node-ip", nodeIP)...))
	}
}

// shieldMachine keeps the kubelet from the machine's logs and kernel settings. It insists on some values, and so is
// shown plain files that have them.
func shieldMachine() error {
	failure := unix.Mount("tmpfs", "/var/log", "tmpfs", 0, "mode=755")
	for _, tree := range []string{"/proc/sys/vm", "/proc/sys/kernel", "/proc/sys/fs"} {
		failure = errors.Join(failure, unix.Mount(tree, tree, "", unix.MS_BIND, ""), unix.Mount("", tree, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	}
	for setting, value := range map[string]string{
		"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
		"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
	} {
		standIn := filepath.Join("/run", filepath.Base(setting))
		failure = errors.Join(failure, os.WriteFile(standIn, []byte(value+"\n"), 0o644), unix.Mount(standIn, "/proc/sys/"+setting, "", unix.MS_BIND, ""))
	}
	return failure
}

// addAddress gives the node an address that is not a loopback one, which the kubelet would refuse.
func addAddress() error {
	address, err := netlink.ParseAddr(nodeIP + "/32")
	if err != nil {
		return err
	}
	return netlink.AddrAdd(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}, address)
}

func awaitNode(ctx context.Context, api corev1client.CoreV1Interface) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		node, nodeErr := api.Nodes().Get(ctx, nodeName, metav1.GetOptions{})
		_, accountErr := api.ServiceAccounts(corev1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return nodeErr == nil && accountErr == nil && len(node.Spec.Taints) == 0, nil
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
