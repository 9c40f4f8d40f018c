package workloads

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/remote"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/controller/manager"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/scheduler"
)

const schedulerProfiles = "testdata/scheduling/profiles.yaml"

var transcriptKubeconfig = flag.String("transcript-kubeconfig", "",
	"also play the transcripts against this throw-away Kubernetes, which must run no controllers, and a scheduler with "+schedulerProfiles)

func transcriptFiles(t *testing.T, folders ...string) (files []string) {
	for _, folder := range folders {
		found, _ := filepath.Glob(filepath.Join("testdata", folder, "*.txt"))
		if len(found) == 0 {
			t.Fatalf("no transcripts in %s", folder)
		}
		files = append(files, found...)
	}
	return files
}

func TestTranscripts(t *testing.T) {
	t.Parallel()
	for _, file := range transcriptFiles(t, "scheduling", "admission") {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			c := clustertest.Start(t, cluster.Config{Controllers: []string{manager.Scheduler}, SchedulerConfig: schedulerProfiles})
			playTranscript(t, file, c.RESTConfig(), true, func() { <-c.Idle() })
		})
	}
}

func TestTranscriptsHoldForKubernetes(t *testing.T) {
	if *transcriptKubeconfig == "" {
		t.Skip("needs real Kubernetes: see -transcript-kubeconfig")
	}
	config, err := clientcmd.BuildConfigFromFlags("", *transcriptKubeconfig)
	succeed(t, err)
	for _, file := range transcriptFiles(t, "scheduling", "admission") {
		// Kubernetes cannot say when its caches have caught up.
		t.Run(filepath.Base(file), func(t *testing.T) {
			playTranscript(t, file, config, false, func() { time.Sleep(100 * time.Millisecond) })
		})
	}
}

func TestPreemptionWithoutTheAsyncGate(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Controllers: []string{manager.Scheduler}, Release: release.Options{UpstreamDefaults: true}})
	playTranscript(t, "testdata/scheduling/preemption.txt", c.RESTConfig(), true, func() { <-c.Idle() })
}

func TestTranscriptsUnderOtherSettings(t *testing.T) {
	t.Parallel()
	for file, config := range map[string]cluster.Config{
		"optional-plugins.txt": {EnableAdmission: []string{"AlwaysPullImages", "DenyServiceExternalIPs", "ExtendedResourceToleration"}},
		"1.33.txt":             {Release: release.Options{Version: "1.33"}},
	} {
		t.Run(file, func(t *testing.T) {
			config.Controllers = []string{manager.Scheduler}
			c := clustertest.Start(t, config)
			playTranscript(t, "testdata/settings/"+file, c.RESTConfig(), true, func() { <-c.Idle() })
		})
	}
}

func TestSchedulerWorksOverHTTP(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Controllers: []string{}})
	overHTTP, err := remote.New(t.Context(), c.RESTConfig())
	succeed(t, err)
	log := slog.New(slog.DiscardHandler)
	queues := queue.NewGroup(t.Context(), clock.RealClock{}, log)
	succeed(t, scheduler.Start(t.Context(), scheduler.Config{Client: overHTTP, Queues: queues, Clock: clock.RealClock{}, Log: log, Release: c.Release()}))
	playTranscript(t, "testdata/scheduling/volumes-first-consumer.txt", c.RESTConfig(), true, func() {})
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bareCluster has a scheduler and nothing else that acts, so that a test decides all that happens to its nodes.
type bareCluster struct {
	*clustertest.Cluster
	t    testing.TB
	pods client.Typed[*corev1.Pod]
}

func startBare(t testing.TB, config cluster.Config) *bareCluster {
	if config.Controllers == nil {
		config.Controllers = []string{manager.Scheduler}
	}
	config.DisableAdmission = []string{"ServiceAccount", "TaintNodesByCondition", "Priority"}
	c := clustertest.Start(t, config)
	return &bareCluster{Cluster: c, t: t, pods: client.Pods.On(c.Client())}
}

func (c *bareCluster) addNode(name, zone string, cpus int64) {
	_, err := client.Nodes.On(c.Client()).Create(c.t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: zone}},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("64Gi"), corev1.ResourcePods: resource.MustParse("110"),
		}},
	})
	succeed(c.t, err)
}

func (c *bareCluster) patchNode(name, patch string) {
	_, err := client.Nodes.On(c.Client()).Patch(c.t.Context(), "", "", name, types.MergePatchType, []byte(patch))
	succeed(c.t, err)
}

func podRequesting(name string, milliCPU int64) *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(milliCPU, resource.DecimalSI)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: corev1.PodSpec{
			TerminationGracePeriodSeconds: new(int64(0)),
			Containers:                    []corev1.Container{{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
	}
}

func (c *bareCluster) addPod(pod *corev1.Pod) {
	_, err := c.pods.Create(c.t.Context(), pod)
	succeed(c.t, err)
}

func (c *bareCluster) removePod(name string) {
	succeed(c.t, c.pods.Delete(c.t.Context(), metav1.NamespaceDefault, name, metav1.DeleteOptions{}))
}

// outcome waits until the cluster is idle, and gives the pod's node, or else why it has none.
func (c *bareCluster) outcome(name string) string {
	<-c.Idle()
	pod, err := c.pods.Get(c.t.Context(), metav1.NamespaceDefault, name)
	succeed(c.t, err)
	if pod.Spec.NodeName == "" && len(pod.Status.Conditions) > 0 {
		return pod.Status.Conditions[0].Reason + ": " + pod.Status.Conditions[0].Message
	}
	return pod.Spec.NodeName
}

func (c *bareCluster) wantOutcome(name, want string) {
	c.t.Helper()
	if got := c.outcome(name); got != want {
		c.t.Fatalf("pod %s: got %q, want %q", name, got, want)
	}
}

func TestSchedulerCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	for _, selection := range [][]string{{}, {"-*"}, {"*", "-scheduler"}} {
		c := startBare(t, cluster.Config{Controllers: selection})
		c.addNode("a", "z", 1)
		c.addPod(podRequesting("p", 100))
		c.wantOutcome("p", "")
	}
}

// Hints decide which waiting pods are tried again, so a wrong one shows as a pod that waits beside room for it.
func TestRandomChurnLeavesNoPodBesideRoomAndNoNodeOverfull(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 5))
	config := cluster.Config{Dir: datadir.Dir(t.TempDir()), Store: cluster.StoreDisk}
	c := startBare(t, config)
	const nodes, cpus = 6, 2
	for i := range nodes {
		c.addNode(fmt.Sprint("n", i), "z", cpus)
	}
	for step := range 400 {
		switch dice := random.IntN(100); {
		case dice < 55:
			pod := podRequesting(fmt.Sprint("p", step), 100+100*random.Int64N(15))
			pod.Spec.Priority = new(random.Int32N(3))
			if random.IntN(3) == 0 {
				pod.Labels = map[string]string{"solitary": "yes"}
				pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
					{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
				}}}
			}
			c.addPod(pod)
		case dice < 90:
			if pods, _ := c.pods.List(t.Context(), ""); len(pods) > 0 {
				victim := pods[random.IntN(len(pods))]
				_ = c.pods.Delete(t.Context(), victim.Namespace, victim.Name, metav1.DeleteOptions{}) // preemption may be first
			}
		case dice < 99:
			c.patchNode(fmt.Sprint("n", random.IntN(nodes)), fmt.Sprintf(`{"spec":{"unschedulable":%t}}`, random.IntN(3) == 0))
		default:
			succeed(t, c.Close())
			c = startBare(t, config)
		}
		if step%10 == 9 {
			<-c.Idle()
			if err := c.checkPlacement(cpus * 1000); err != nil {
				t.Fatalf("step %d: %v", step, err)
			}
		}
	}
}

func (c *bareCluster) checkPlacement(capacity int64) error {
	nodes, err := client.Nodes.On(c.Client()).List(c.t.Context(), "")
	succeed(c.t, err)
	on := func(node string) []*corev1.Pod {
		pods, err := c.pods.Lookup(c.t.Context(), client.PodsByNode, node)
		succeed(c.t, err)
		return pods
	}
	// overfull leaves out the pods that one of this priority could evict.
	overfull := func(pods []*corev1.Pod, priority int32) bool {
		cpu, solitary := int64(0), 0
		for _, pod := range pods {
			if *pod.Spec.Priority >= priority {
				cpu, solitary = cpu+pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue(), solitary+len(pod.Labels)
			}
		}
		return cpu > capacity || solitary > 1
	}
	for _, node := range nodes {
		if overfull(on(node.Name), 0) {
			return fmt.Errorf("node %s is overfull", node.Name)
		}
		for _, waiting := range on("") {
			if !node.Spec.Unschedulable && !overfull(append(on(node.Name), waiting), *waiting.Spec.Priority) {
				return fmt.Errorf("pod %s waits although %s has room: %s", waiting.Name, node.Name, c.outcome(waiting.Name))
			}
		}
	}
	return nil
}

func TestPodInANewNamespaceWaitsForItsServiceAccount(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{})
	for i := range 20 {
		pod := podRequesting("p", 100)
		pod.Namespace = fmt.Sprint("fresh-", i)
		_, err := client.Namespaces.On(c.Client()).Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace}})
		succeed(t, err)
		pod, err = client.Pods.On(c.Client()).Create(t.Context(), pod)
		succeed(t, err)
		if !strings.HasPrefix(pod.Spec.Volumes[0].Name, "kube-api-access-") {
			t.Fatalf("got the volumes %v", pod.Spec.Volumes)
		}
	}
}
