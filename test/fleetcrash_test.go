//go:build unix

package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

// management is a management cluster that a test kills again and again.
type management struct {
	*server
	t        *testing.T
	dir      string
	random   *rand.Rand
	kills    int
	machines sets.Set[string] // all that were ever seen
}

func (m *management) objects(resource string) dynamic.ResourceInterface {
	config, err := clientcmd.BuildConfigFromFlags("", m.kubeconfig)
	check(m.t, err)
	return dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: resource}).Namespace("default")
}

func (m *management) list(resource string) *unstructured.UnstructuredList {
	list, err := m.objects(resource).List(m.t.Context(), metav1.ListOptions{})
	check(m.t, err)
	return list
}

// killUntil kills the server after every few changes to Machines, until they are as wanted.
func (m *management) killUntil(done func([]unstructured.Unstructured) bool) {
	for list := m.list("machines"); !done(list.Items); list = m.list("machines") {
		changes, err := m.objects("machines").Watch(m.t.Context(), metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
		check(m.t, err)
		for left := 1 + m.random.IntN(4); left > 0 && !done(m.list("machines").Items); left-- {
			select {
			case change := <-changes.ResultChan():
				m.machines.Insert(change.Object.(metav1.Object).GetName())
			case <-time.After(clustertest.Patience):
				m.t.Fatalf("the machines have come to a halt: %v", m.list("machines").Items)
			}
		}
		m.kill()
		m.server, m.kills = startServer(m.t, m.dir, "--fleet"), m.kills+1
	}
}

func (m *management) child(name string) kubernetes.Interface {
	secret, err := m.CoreV1().Secrets("default").Get(m.t.Context(), name+"-kubeconfig", metav1.GetOptions{})
	check(m.t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["value"])
	check(m.t, err)
	config.QPS = -1
	return kubernetes.NewForConfigOrDie(config)
}

func (m *management) folders() []string {
	folders, err := filepath.Glob(filepath.Join(m.dir, "fleet", "simulated", "*"))
	check(m.t, err)
	return folders
}

func TestKillsOfAManagementClusterLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	const machinesEach = 4
	names := []string{"one", "two"}
	m := &management{t: t, dir: t.TempDir(), random: rand.New(rand.NewPCG(1, 2)), machines: sets.New[string]()}
	m.server = startServer(t, m.dir, "--fleet")
	example, err := os.ReadFile("../examples/fleet/simulated.yaml")
	check(t, err)
	var manifests []string
	for _, name := range names {
		manifests = append(manifests, strings.ReplaceAll(string(example), "demo", name))
	}
	apply := exec.Command("kubectl", "--kubeconfig", m.kubeconfig, "--cache-dir", t.TempDir(), "apply", "-f", "-")
	apply.Stdin, apply.Stderr = strings.NewReader(strings.Join(manifests, "---\n")), t.Output()
	check(t, apply.Run())

	m.killUntil(func(machines []unstructured.Unstructured) bool {
		running := 0
		for _, machine := range machines {
			m.machines.Insert(machine.GetName())
			if phase, _, _ := unstructured.NestedString(machine.Object, "status", "phase"); phase == "Running" {
				running++
			}
		}
		return running >= machinesEach*len(names)
	})
	for _, name := range names {
		clustertest.Eventually(t, func() error {
			_, err := m.child(name).CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
			return err
		})
	}
	m.kill()
	m.server = startServer(t, m.dir, "--fleet")
	for _, name := range names {
		clustertest.Eventually(t, func() error {
			_, err := m.child(name).CoreV1().Namespaces().Get(t.Context(), name, metav1.GetOptions{})
			return err
		})
		nodes, err := m.child(name).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		if check(t, err); len(nodes.Items) != machinesEach {
			t.Errorf("%s has %d nodes", name, len(nodes.Items))
		}
	}
	if len(m.folders()) != len(names) || len(m.list("machinesets").Items) != len(names) {
		t.Errorf("there are %d MachineSets, and the folders %v", len(m.list("machinesets").Items), m.folders())
	}

	check(t, m.objects("clusters").DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	m.killUntil(func(machines []unstructured.Unstructured) bool { return len(machines) == 0 })
	clustertest.Eventually(t, func() error {
		secrets, err := m.CoreV1().Secrets("default").List(t.Context(), metav1.ListOptions{})
		if clusters := m.list("clusters").Items; err == nil && len(clusters)+len(secrets.Items)+len(m.folders()) > 0 {
			err = fmt.Errorf("%d Clusters, %d Secrets and the folders %v are left", len(clusters), len(secrets.Items), m.folders())
		}
		return err
	})
	if m.machines.Len() != machinesEach*len(names) {
		t.Errorf("these Machines were made: %v", sets.List(m.machines))
	}
	t.Logf("%d kills", m.kills)
}
