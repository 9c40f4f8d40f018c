package workloads

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/remote"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/manager"
	"github.com/pinnace-k8s/pinnace/internal/controller/resourceclaim"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/reference"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/scheduler"
)

// startAllocating starts a cluster in which only the scheduler and the claim controller act.
func startAllocating(t *testing.T) *clustertest.Cluster {
	return clustertest.Start(t, cluster.Config{
		Controllers: []string{manager.Scheduler, resourceclaim.Definition.Name},
		Release:     release.Options{FeatureGates: map[string]bool{"DRAAdminAccess": true}},
	})
}

func TestDeviceTranscripts(t *testing.T) {
	t.Parallel()
	for _, file := range transcriptFiles(t, "devices") {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			c := startAllocating(t)
			playTranscript(t, file, c.RESTConfig(), true, func() { <-c.Idle() })
		})
	}
}

func TestDevicesAreAllocatedOverHTTP(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Controllers: []string{}})
	overHTTP, log := connect(t, c.RESTConfig()), slog.New(slog.DiscardHandler)
	queues := queue.NewGroup(t.Context(), clock.RealClock{}, log)
	succeed(t, scheduler.Start(t.Context(), scheduler.Config{Client: overHTTP, Queues: queues, Clock: clock.RealClock{}, Log: log, Release: c.Release()}))
	succeed(t, resourceclaim.Definition.Start(t.Context(), controller.Env{Client: overHTTP, Queues: queues, Clock: clock.RealClock{}, Log: log, Release: c.Release()}))
	playTranscript(t, "testdata/devices/sharing.txt", c.RESTConfig(), true, func() {})
}

func TestReferenceAgreesOnDevices(t *testing.T) {
	programs := &reference.Programs{Bin: os.Getenv("REFERENCE_BIN"), Dir: t.TempDir()}
	if programs.Bin == "" {
		t.Skip("run by make test-reference")
	}
	t.Cleanup(programs.Stop)
	const gates = "--feature-gates=DynamicResourceAllocation=true,DRAAdminAccess=true"
	config, err := programs.StartAPI(t.Context(), gates, "--runtime-config=resource.k8s.io/v1beta1=true")
	succeed(t, err)
	succeed(t, programs.StartScheduler(programs.Kubeconfig(), gates))
	succeed(t, programs.StartControllerManager(programs.Kubeconfig(), gates, "--controllers="+resourceclaim.Definition.Name))
	for _, file := range transcriptFiles(t, "devices") {
		// Kubernetes cannot say when its caches have caught up.
		t.Run(filepath.Base(file), func(t *testing.T) {
			playTranscript(t, file, config, false, func() { time.Sleep(100 * time.Millisecond) })
		})
	}
	t.Run("random", func(t *testing.T) { comparePlacements(t, connect(t, config), startAllocating(t).Client()) })
	t.Run("templates", func(t *testing.T) { checkTemplates(t, connect(t, config), false) })
}

func connect(t *testing.T, config *rest.Config) client.Interface {
	c, err := remote.New(t.Context(), config)
	succeed(t, err)
	return c
}

func store[T client.Object](t testing.TB, c client.Interface, kind client.Kind[T], obj T) T {
	t.Helper()
	stored, err := kind.On(c).Create(t.Context(), obj)
	succeed(t, err)
	return stored
}

// awaitObject waits until an object of the default namespace exists and passes a test.
func awaitObject[T client.Object](t *testing.T, c client.Interface, kind client.Kind[T], name string, passes func(T) bool) (obj T) {
	t.Helper()
	clustertest.Eventually(t, func() (err error) {
		if obj, err = kind.On(c).GetLatest(t.Context(), metav1.NamespaceDefault, name); err == nil && !passes(obj) {
			err = fmt.Errorf("got %+v", obj)
		}
		return err
	})
	return obj
}

func awaitEventAbout(t *testing.T, c client.Interface, name, reason, message string) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		var seen []string
		events, err := client.Events.On(c).List(t.Context(), metav1.NamespaceDefault)
		succeed(t, err)
		for _, event := range events {
			if event.InvolvedObject.Name == name && event.Reason == reason {
				if seen = append(seen, event.Message); strings.Contains(event.Message, message) {
					return nil
				}
			}
		}
		return fmt.Errorf("want %q, got %q", message, seen)
	})
}

func inDefault(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

func podWithClaims(name string, entries ...corev1.PodResourceClaim) *corev1.Pod {
	pod := podRequesting(name, 0)
	pod.Spec.ResourceClaims = entries
	return pod
}

func addDefaultAccount(t *testing.T, c client.Interface) {
	_, err := client.ServiceAccounts.On(c).Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: inDefault("default")})
	succeed(t, controller.IgnoreAlreadyExists(err))
}

func TestEachPodGetsItsOwnClaimFromATemplate(t *testing.T) {
	t.Parallel()
	checkTemplates(t, startAllocating(t).Client(), true)
}

func checkTemplates(t *testing.T, c client.Interface, isPinnace bool) {
	addDefaultAccount(t, c)
	long := strings.Repeat("x", 60)
	for _, name := range []string{"short", long} {
		pod := podWithClaims(name, corev1.PodResourceClaim{Name: "accelerator", ResourceClaimTemplateName: new("gpu")})
		pod.Spec.SchedulerName = "none"
		store(t, c, client.Pods, pod)
	}
	awaitEventAbout(t, c, "short", "FailedResourceClaimCreation",
		`PodResourceClaim accelerator: resource claim template "gpu": resourceclaimtemplate.resource.k8s.io "gpu" not found`)
	store(t, c, client.ResourceClaimTemplates, &v1beta1.ResourceClaimTemplate{ObjectMeta: inDefault("gpu"), Spec: v1beta1.ResourceClaimTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"team": "ml"}, Annotations: map[string]string{"note": "kept"}},
		Spec:       v1beta1.ResourceClaimSpec{Devices: v1beta1.DeviceClaim{Requests: []v1beta1.DeviceRequest{{Name: "gpu", DeviceClassName: "gpu"}}}},
	}})
	claimOf := func(name, pattern, former string) (*corev1.Pod, string) {
		pod := awaitObject(t, c, client.Pods, name, func(pod *corev1.Pod) bool {
			return len(podclaims.Names(pod)) == 1 && podclaims.Names(pod)[0] != former
		})
		claim, err := client.ResourceClaims.On(c).GetLatest(t.Context(), pod.Namespace, podclaims.Names(pod)[0])
		succeed(t, err)
		got := fmt.Sprint(claim.Labels, claim.Annotations, metav1.IsControlledBy(claim, pod), *claim.OwnerReferences[0].BlockOwnerDeletion, claim.Spec.Devices.Requests[0].Count)
		if want := "map[team:ml] map[note:kept resource.kubernetes.io/pod-claim-name:accelerator] true true 1"; got != want || !regexp.MustCompile(pattern).MatchString(claim.Name) {
			t.Fatalf("claim %s has %s; want %s with %s", claim.Name, got, pattern, want)
		}
		return pod, claim.Name
	}
	claimOf(long, `^x{46}-accelera\w{5}$`, "")
	pod, claim := claimOf("short", `^short-accelerator-\w{5}$`, "")
	if isPinnace { // Kubernetes does not replace a deleted claim within a minute
		succeed(t, client.ResourceClaims.On(c).Delete(t.Context(), metav1.NamespaceDefault, claim, metav1.DeleteOptions{}))
		pod, claim = claimOf("short", `^short-accelerator-\w{5}$`, claim)
	}

	pod = pod.DeepCopy()
	pod.Status.Phase = corev1.PodFailed
	_, err := client.Pods.On(c).UpdateStatus(t.Context(), pod)
	succeed(t, err)
	clustertest.Eventually(t, func() error {
		if _, err := client.ResourceClaims.On(c).GetLatest(t.Context(), pod.Namespace, claim); !apierrors.IsNotFound(err) {
			return errors.New("the claim of the finished pod is still there")
		}
		return nil
	})
}

// hardClaim cannot be met, which only a search through billions of sets of devices would show.
func hardClaim() (*v1beta1.ResourceSlice, v1beta1.ResourceClaimSpec) {
	slice := &v1beta1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: v1beta1.ResourceSliceSpec{
		Driver: "gpu.example", NodeName: "a", Pool: v1beta1.ResourcePool{Name: "a", ResourceSliceCount: 1},
	}}
	for i := range int64(62) {
		slice.Spec.Devices = append(slice.Spec.Devices, v1beta1.Device{Name: fmt.Sprint("d", i), Basic: &v1beta1.BasicDevice{
			Attributes: map[v1beta1.QualifiedName]v1beta1.DeviceAttribute{"numa": {IntValue: new(i % 2)}},
		}})
	}
	spec := gpusClaim(32)
	spec.Devices.Constraints = []v1beta1.DeviceConstraint{{MatchAttribute: new(v1beta1.FullyQualifiedName("gpu.example/numa"))}}
	return slice, spec
}

func TestEndlessSearchForDevicesIsCutShort(t *testing.T) {
	t.Parallel()
	c := startAllocating(t).Client()
	slice, spec := hardClaim()
	addDefaultAccount(t, c)
	addNodeWith(t, c, slice)
	store(t, c, client.DeviceClasses, &v1beta1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: spec.Devices.Requests[0].DeviceClassName}})
	store(t, c, client.ResourceClaims, &v1beta1.ResourceClaim{ObjectMeta: inDefault("hard"), Spec: spec})
	store(t, c, client.Pods, podWithClaims("hard", corev1.PodResourceClaim{Name: "gpus", ResourceClaimName: new("hard")}))
	awaitEventAbout(t, c, "hard", "FailedScheduling", "timed out trying to allocate devices")
}

func TestClaimsVanishFromAPodWithoutTheGate(t *testing.T) {
	t.Parallel()
	c := startBare(t, cluster.Config{Release: release.Options{UpstreamDefaults: true}})
	c.addNode("a", "z", 1)
	pod := podWithClaims("p", corev1.PodResourceClaim{Name: "gpu", ResourceClaimName: new("missing")})
	pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}}
	if stored := store(t, c.Client(), client.Pods, pod); stored.Spec.ResourceClaims != nil || stored.Spec.Containers[0].Resources.Claims != nil {
		t.Fatalf("got %v", stored.Spec)
	}
	c.wantOutcome("p", "a")
}
