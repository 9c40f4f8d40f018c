package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

// anyCluster finds the cluster for a command that also works on real Kubernetes.
type anyCluster struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func (a *anyCluster) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.kubeconfig, "kubeconfig", "", "the kubeconfig of any cluster (default: that of --dir if given, else $KUBECONFIG, Pinnace's own, or ~/.kube/config)")
	cmd.Flags().StringVar(&a.overrides.CurrentContext, "context", "", "the kubeconfig's context to use")
}

// load returns the client's config and its default namespace.
func (a *anyCluster) load(cmd *cobra.Command, dir datadir.Dir) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules, rules.ExplicitPath = nil, a.kubeconfig
	_, err := os.Stat(dir.Kubeconfig())
	unasked := err == nil && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" && a.overrides.CurrentContext == ""
	if a.kubeconfig == "" && (cmd.Flag("dir").Changed || unasked) {
		if err != nil {
			return nil, "", noCluster(dir)
		}
		rules.ExplicitPath = dir.Kubeconfig()
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &a.overrides)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("cannot find a cluster: %w; start one with `pinnace up`, or give --kubeconfig", err)
	}
	namespace, _, err := loader.Namespace()
	return config, namespace, err
}
