package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

func statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Say whether the cluster runs; the exit status is 0 only if it is ready", Args: cobra.NoArgs,
		RunE: inDir(func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
			if !dir.Exists() {
				return noCluster(dir)
			}
			pid, err := dir.Holder()
			if err != nil {
				return err
			}
			what, starter, part, report := "cluster", "up", "API", printStatus
			if dir.Joined() {
				what, starter, part, report = "node", "join", "node", printMemberStatus
			}
			if pid == 0 {
				return fmt.Errorf("the %s in %s is not running: start it with `pinnace %s --dir %s`", what, dir, starter, shellQuote(string(dir)))
			}
			if err := report(cmd, dir, pid); err != nil {
				return fmt.Errorf("process %d holds %s, but its %s is not ready: %w", pid, dir, part, err)
			}
			return nil
		}),
	}
}

func printStatus(cmd *cobra.Command, dir datadir.Dir, pid int) error {
	config, err := clientcmd.BuildConfigFromFlags("", dir.Kubeconfig())
	if err != nil {
		return err
	}
	config.Timeout = 10 * time.Second
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return err
	}
	if _, err := core.RESTClient().Get().AbsPath("/readyz").DoRaw(cmd.Context()); err != nil {
		return err
	}
	version, err := discovery.NewDiscoveryClient(core.RESTClient()).ServerVersion()
	if err != nil {
		return err
	}
	nodes, err := core.Nodes().List(cmd.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	pods, err := core.Pods("").List(cmd.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	var listed []*corev1.Node
	for i := range nodes.Items {
		listed = append(listed, &nodes.Items[i])
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Pinnace is running: Kubernetes %s at %s\n  pid:   %d\n  data:  %s\n  nodes: %s\n  pods:  %s\n",
		version.GitVersion, config.Host, pid, dir, describeNodes(listed), describePods(pods.Items))
	return nil
}

func describeNodes(nodes []*corev1.Node) string {
	const named = 3
	var parts []string
	others := map[string]int{}
	for _, node := range nodes {
		switch {
		case node.Labels[simulated.Label] == "true":
			others["simulated"]++
		case len(parts) == named:
			others["more"]++
		default:
			parts = append(parts, strings.TrimSuffix(node.Name+" ("+node.Status.NodeInfo.ContainerRuntimeVersion+")", " ()"))
		}
	}
	return describeCounts(parts, others)
}

func describePods(pods []corev1.Pod) string {
	phases := map[string]int{}
	for i := range pods {
		phases[string(pods[i].Status.Phase)]++
	}
	return describeCounts(nil, phases)
}

func describeCounts(parts []string, counts map[string]int) string {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}

func kubeconfigCommand() *cobra.Command {
	return &cobra.Command{
		Use: "kubeconfig", Short: "Print the administrator's kubeconfig", Args: cobra.NoArgs,
		RunE: inDir(func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
			data, err := os.ReadFile(dir.Kubeconfig())
			if errors.Is(err, fs.ErrNotExist) {
				return noCluster(dir)
			}
			if err == nil {
				_, err = cmd.OutOrStdout().Write(data)
			}
			return err
		}),
	}
}
