package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

// BenchmarkFleet times 50 copies of examples/fleet/simulated.yaml, from the start of the management cluster until all
// are Available. Each has a control plane machine and three workers.
func BenchmarkFleet(b *testing.B) {
	const clusters = 50
	program := os.Getenv("PINNACE_TEST_PROGRAM")
	if program == "" {
		b.Skip("run by make bench")
	}
	example, err := os.ReadFile("../examples/fleet/simulated.yaml")
	var copies []string
	for i := range clusters {
		copies = append(copies, strings.ReplaceAll(string(example), "demo", fmt.Sprint("cluster-", i)))
	}
	manifest := filepath.Join(b.TempDir(), "fleet.yaml")
	if err := errors.Join(err, os.WriteFile(manifest, []byte(strings.Join(copies, "---\n")), 0o600)); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		dir := b.TempDir()
		run := func(args ...string) {
			if output, err := exec.Command(program, append(args, "--dir", dir)...).CombinedOutput(); err != nil {
				b.Fatalf("%v\n%s", err, output)
			}
		}
		b.Cleanup(func() { run("down") })
		run("up", "--detach", "--fleet", "--listen", "127.0.0.1:0", "--runtime", "none", "--apply", manifest)
		awaitAvailable(b, filepath.Join(dir, "kubeconfig"), clusters)
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/fleet")
}

func awaitAvailable(b *testing.B, kubeconfig string, clusters int) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		b.Fatal(err)
	}
	changes, err := dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: "clusters"}).
		Watch(b.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(300))})
	if err != nil {
		b.Fatal(err)
	}
	defer changes.Stop()
	available := map[string]bool{}
	for change := range changes.ResultChan() {
		cluster, isCluster := change.Object.(*unstructured.Unstructured)
		if !isCluster {
			break
		}
		conditions, _, _ := unstructured.NestedSlice(cluster.Object, "status", "conditions")
		for _, condition := range conditions {
			if fields := condition.(map[string]any); fields["type"] == "Available" && fields["status"] == "True" {
				available[cluster.GetName()] = true
			}
		}
		if len(available) == clusters {
			return
		}
	}
	b.Fatalf("only %d of %d clusters became available", len(available), clusters)
}
