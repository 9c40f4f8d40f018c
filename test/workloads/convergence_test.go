package workloads

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

var convergenceSeeds = flag.Uint64("convergence-seeds", 3, "how many random runs TestRandomChangesConverge makes")

const (
	stormSteps   = 80
	stormNodes   = 4
	podsThatFit  = 4 // on one node; all workloads together fit only while most nodes are up
	stormPodSpec = `containers: [{name: app, image: "app:%d", resources: {requests: {cpu: %s}}}]`
)

// stormWorkloads are the objects that a storm creates, changes and deletes.
var stormWorkloads = []struct {
	resource client.Resource
	name     string
	most     int
}{
	{client.Deployments.Resource, "web", 3}, {client.Deployments.Resource, "api", 3},
	{client.StatefulSets.Resource, "db", 3}, {client.StatefulSets.Resource, "queue", 2},
	{client.DaemonSets.Resource, "agent", 0}, {client.Jobs.Resource, "work", 3},
}

// storm makes random changes to a cluster without waiting for the last to take effect.
type storm struct {
	*clustertest.Cluster
	t      *testing.T
	config cluster.Config
	clock  *testingclock.FakeClock
	random *rand.Rand
}

func TestRandomChangesConverge(t *testing.T) {
	t.Parallel()
	for seed := range *convergenceSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &storm{t: t, clock: testingclock.NewFakeClock(time.Now()), random: rand.New(rand.NewPCG(seed, 0))}
			s.config = cluster.Config{
				Dir: datadir.Dir(t.TempDir()), Store: cluster.StoreDisk, Clock: s.clock, SimNodes: stormNodes,
				SimShape: simulated.Shape{Capacity: corev1.ResourceList{corev1.ResourceCPU: *apiresource.NewQuantity(podsThatFit, apiresource.DecimalSI)}},
			}
			s.start()
			for range stormSteps {
				s.step()
			}
			for node := range stormNodes {
				s.setFailure(node, "null")
			}
			clustertest.Eventually(t, func() error {
				<-s.Idle()
				err := s.converged()
				s.clock.Step(time.Minute)
				return err
			})
		})
	}
}

// start also checks, at each write, that no node is given more than it has and that no ordinal runs twice.
func (s *storm) start() {
	s.Cluster = clustertest.Start(s.t, s.config)
	load, hosts := map[string]int64{}, map[string]int{}
	s.check(client.Pods.On(s.Client()).Subscribe(s.t.Context(), func(old, current *corev1.Pod) {
		count := func(pod *corev1.Pod, sign int) {
			if pod == nil || pod.Spec.NodeName == "" || podlife.Finished(pod) {
				return
			}
			load[pod.Spec.NodeName] += int64(sign) * pod.Spec.Containers[0].Resources.Requests.Cpu().Value()
			if hosts[pod.Spec.Hostname] += sign; load[pod.Spec.NodeName] > podsThatFit || pod.Spec.Hostname != "" && hosts[pod.Spec.Hostname] > 1 {
				s.t.Errorf("with pod %s, the nodes have these CPUs in use: %v, and these host names: %v", pod.Name, load, hosts)
			}
		}
		count(old, -1)
		count(current, +1)
	}))
}

func (s *storm) check(err error) {
	s.t.Helper()
	if controller.IgnoreNotFound(err) != nil {
		s.t.Fatal(err)
	}
}

func (s *storm) step() {
	ctx := s.t.Context()
	switch workload, choice := s.random.IntN(len(stormWorkloads)), s.random.IntN(20); {
	case choice < 8:
		s.apply(workload)
	case choice < 10:
		policies := []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground}
		w := stormWorkloads[workload]
		s.check(s.Client().Delete(ctx, w.resource, "default", w.name, metav1.DeleteOptions{PropagationPolicy: &policies[choice%2]}))
	case choice < 12:
		if pods, pick := listAll(s, client.Pods), s.random.Int(); len(pods) > 0 {
			s.check(client.Pods.On(s.Client()).Delete(ctx, "default", pods[pick%len(pods)].Name, metav1.DeleteOptions{}))
		}
	case choice < 15:
		s.setFailure(s.random.IntN(stormNodes), []string{"null", "null", `"not-ready"`, `"unreachable"`}[s.random.IntN(4)])
	case choice < 17:
		s.clock.Step(time.Duration(s.random.IntN(400)) * time.Second)
	case choice < 19:
		<-s.Idle()
	default:
		s.check(s.Close())
		s.start()
	}
}

// apply creates, scales or updates a workload.
func (s *storm) apply(workload int) {
	w := stormWorkloads[workload]
	size, version := s.random.IntN(w.most+1), s.random.IntN(3)
	cpu, restart, spec := "1", "Always", fmt.Sprintf("selector: {matchLabels: {app: %s}}, ", w.name)
	switch w.resource.Kind {
	case "Job":
		version, restart, spec = 0, "Never", fmt.Sprintf("completions: 6, backoffLimit: 1000, parallelism: %d", max(size, 1))
	case "DaemonSet":
		cpu, spec = "0", spec+fmt.Sprintf("updateStrategy: {rollingUpdate: {maxSurge: %d, maxUnavailable: %d}}", version%2, 1-version%2)
	case "StatefulSet":
		spec += fmt.Sprintf("replicas: %d, podManagementPolicy: %s", size, []string{"OrderedReady", "Parallel"}[workload%2])
	default:
		spec += fmt.Sprintf("replicas: %d, revisionHistoryLimit: 1, strategy: {type: %s}", size, []string{"RollingUpdate", "Recreate"}[workload%2])
	}
	manifest := fmt.Appendf(nil, `{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s, template: {
		metadata: {labels: {app: %[3]s}, annotations: {sim.pinnace/stop-time: %[5]ds}}, spec: {restartPolicy: %s, `+stormPodSpec+`}}}}`,
		w.resource.GroupVersion(), w.resource.Kind, w.name, spec, 5*(workload%2), restart, version, cpu)
	manifest = bytes.ReplaceAll(manifest, []byte("\n\t\t"), nil)
	_, err := s.Dynamic.Resource(w.resource.GroupVersionResource).Namespace("default").
		Patch(s.t.Context(), w.name, types.ApplyYAMLPatchType, manifest, metav1.PatchOptions{FieldManager: "storm"})
	s.check(err)
}

func (s *storm) setFailure(node int, value string) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, simulated.Failure, value)
	_, err := client.Nodes.On(s.Client()).Patch(s.t.Context(), "", "", fmt.Sprint("sim-", node), types.MergePatchType, patch)
	s.check(err)
}

func listAll[T client.Object](s *storm, kind client.Kind[T]) []T {
	objects, err := kind.On(s.Client()).List(s.t.Context(), "default")
	s.check(err)
	return objects
}

// converged compares the pods with what the workloads ask for, and looks for objects that are stuck or have no owner.
func (s *storm) converged() error {
	var want, got []string
	expect := func(template *corev1.PodTemplateSpec, hostname string) {
		want = append(want, fmt.Sprint(template.Labels["app"], " ", template.Spec.Containers[0].Image, " ", hostname, " ready: ", true))
	}
	for _, d := range listAll(s, client.Deployments) {
		for range *d.Spec.Replicas {
			expect(&d.Spec.Template, "")
		}
		if n := *d.Spec.Replicas; d.Status.Replicas != n || d.Status.UpdatedReplicas != n || d.Status.AvailableReplicas != n {
			return fmt.Errorf("%s has status %+v", d.Name, d.Status)
		}
	}
	for _, set := range listAll(s, client.StatefulSets) {
		for ordinal := range *set.Spec.Replicas {
			expect(&set.Spec.Template, fmt.Sprint(set.Name, "-", ordinal))
		}
	}
	for _, ds := range listAll(s, client.DaemonSets) {
		for range stormNodes {
			expect(&ds.Spec.Template, "")
		}
	}
	for _, job := range listAll(s, client.Jobs) {
		if job.Status.CompletionTime == nil || job.Status.Succeeded != *job.Spec.Completions {
			return fmt.Errorf("%s has status %+v", job.Name, job.Status)
		}
	}
	for _, pod := range listAll(s, client.Pods) {
		if !podlife.Finished(pod) {
			got = append(got, fmt.Sprint(pod.Labels["app"], " ", pod.Spec.Containers[0].Image, " ", pod.Spec.Hostname, " ready: ", podstate.Ready(pod)))
		}
	}
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		return fmt.Errorf("the pods are %q, want %q", got, want)
	}
	return s.leftovers()
}

func (s *storm) leftovers() error {
	existing := sets.New[types.UID]()
	for i, resource := range []client.Resource{
		client.Deployments.Resource, client.StatefulSets.Resource, client.DaemonSets.Resource, client.Jobs.Resource,
		client.ReplicaSets.Resource, client.ControllerRevisions.Resource, client.Pods.Resource,
	} {
		objects, err := s.Client().List(s.t.Context(), resource, "default")
		s.check(err)
		for _, obj := range objects {
			existing.Insert(obj.GetUID())
			owner, dependent := metav1.GetControllerOf(obj), i > 3
			if obj.GetDeletionTimestamp() != nil || len(obj.GetFinalizers()) > 0 || dependent && (owner == nil || !existing.Has(owner.UID)) {
				return fmt.Errorf("%s %s is left over, with owner %v and finalizers %v", resource.Kind, obj.GetName(), owner, obj.GetFinalizers())
			}
		}
	}
	return nil
}
