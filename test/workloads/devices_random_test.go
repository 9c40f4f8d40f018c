package workloads

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
)

func gpusClaim(count int64) v1beta1.ResourceClaimSpec {
	return v1beta1.ResourceClaimSpec{Devices: v1beta1.DeviceClaim{
		Requests: []v1beta1.DeviceRequest{{Name: "gpus", DeviceClassName: simulated.GPUDriver, Count: count}},
	}}
}

func devicesOf(claim *v1beta1.ResourceClaim) (names []string) {
	if claim != nil {
		for _, device := range podclaims.Exclusive(claim.Status.Allocation) {
			names = append(names, device.Pool+"/"+device.Device)
		}
	}
	return names
}

// failOnDoubledDevice sees every version of every claim, so not even a moment's overlap escapes it.
func failOnDoubledDevice(t *testing.T, c client.Interface, allocations *int) {
	holders := map[string]types.UID{}
	succeed(t, client.ResourceClaims.On(c).Subscribe(t.Context(), func(old, claim *v1beta1.ResourceClaim) {
		for _, device := range devicesOf(old) {
			delete(holders, device)
		}
		for _, device := range devicesOf(claim) {
			if holder, taken := holders[device]; taken {
				t.Errorf("%s is given to %s while claim %s has it", device, claim.Name, holder)
			}
			holders[device] = claim.UID
		}
		if old != nil && devicesOf(old) == nil && devicesOf(claim) != nil {
			*allocations++
		}
	}))
}

// The disk makes writes slow enough for pods to be deleted while their claims are being written.
func TestChurnNeverDoublesADeviceNorLeavesOneIdle(t *testing.T) {
	t.Parallel()
	const nodes, gpusPerNode = 3, 4
	random, allocations := rand.New(rand.NewPCG(8, 8)), 0
	config := cluster.Config{
		Dir: datadir.Dir(t.TempDir()), Store: cluster.StoreDisk, SimNodes: nodes,
		SimShape: simulated.Shape{GPUs: []simulated.GPUs{{Count: gpusPerNode, Model: "H100", Memory: "80Gi"}}},
	}
	c := clustertest.Start(t, config)
	failOnDoubledDevice(t, c.Client(), &allocations)
	for i := range int64(3) {
		store(t, c.Client(), client.ResourceClaims, &v1beta1.ResourceClaim{ObjectMeta: inDefault(fmt.Sprint("shared-", i)), Spec: gpusClaim(1)})
		store(t, c.Client(), client.ResourceClaimTemplates, &v1beta1.ResourceClaimTemplate{
			ObjectMeta: inDefault(fmt.Sprint("own-", i)), Spec: v1beta1.ResourceClaimTemplateSpec{Spec: gpusClaim(i + 1)},
		})
	}
	var live []string
	for step := range 600 {
		switch dice := random.IntN(100); {
		case step%200 == 150:
			succeed(t, c.Close())
			c = clustertest.Start(t, config)
			failOnDoubledDevice(t, c.Client(), &allocations)
		case dice < 90-6*len(live):
			entry := corev1.PodResourceClaim{Name: "gpus", ResourceClaimTemplateName: new(fmt.Sprint("own-", random.IntN(3)))}
			if random.IntN(2) == 0 {
				entry = corev1.PodResourceClaim{Name: "gpus", ResourceClaimName: new(fmt.Sprint("shared-", random.IntN(3)))}
			}
			live = append(live, store(t, c.Client(), client.Pods, podWithClaims(fmt.Sprint("p", step), entry)).Name)
		case len(live) > 0:
			victim := max(random.IntN(len(live)), random.IntN(2)*(len(live)-1))
			succeed(t, client.Pods.On(c.Client()).Delete(t.Context(), metav1.NamespaceDefault, live[victim], metav1.DeleteOptions{}))
			live = slices.Delete(live, victim, victim+1)
		}
		if step%30 == 29 {
			clustertest.Eventually(t, func() error { return checkAllocation(t.Context(), c.Client(), nodes, gpusPerNode) })
		}
	}
	if succeed(t, c.Close()); allocations < 50 {
		t.Fatalf("only %d allocations were made, which shows too little", allocations)
	}
}

// checkAllocation wants devices only with pods that run on their node, and no pod waiting beside enough free ones.
func checkAllocation(ctx context.Context, c client.Interface, nodes, gpusPerNode int) error {
	pods, _ := client.Pods.On(c).List(ctx, "")
	claims, _ := client.ResourceClaims.On(c).List(ctx, "")
	used := map[string]int{}
	for _, claim := range claims {
		for _, device := range podclaims.Exclusive(claim.Status.Allocation) {
			if used[device.Pool]++; !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return podclaims.Reserved(claim, pod) }) {
				return fmt.Errorf("claim %s keeps %s for no pod", claim.Name, device.Device)
			}
		}
	}
	mostFree := 0
	for i := range nodes {
		mostFree = max(mostFree, gpusPerNode-used[fmt.Sprint("sim-", i)])
	}
	for _, pod := range pods {
		own, err := podclaims.Read(ctx, pod, client.ResourceClaims.On(c).Get)
		if err != nil {
			return err
		}
		devices, wanted := devicesOf(own[0]), int(own[0].Spec.Devices.Requests[0].Count)
		if pod.Spec.NodeName == "" && (devices != nil || wanted <= mostFree) {
			return fmt.Errorf("pod %s waits for %d devices, while it has %v and a node has %d free", pod.Name, wanted, devices, mostFree)
		}
		if pod.Spec.NodeName != "" && (len(devices) != wanted || !strings.HasPrefix(devices[0], pod.Spec.NodeName+"/") || pod.Status.Phase != corev1.PodRunning) {
			return fmt.Errorf("pod %s is %s on %s with %v, and wants %d", pod.Name, pod.Status.Phase, pod.Spec.NodeName, devices, wanted)
		}
	}
	return nil
}

// comparePlacements gives two clusters the same random devices and pods. A pod that may choose its node is removed
// again, since they may choose differently.
func comparePlacements(t *testing.T, kubernetes, pinnace client.Interface) {
	const nodes, steps = 3, 100
	random, both := rand.New(rand.NewPCG(9, 9)), []client.Interface{kubernetes, pinnace}
	for i := range nodes {
		slice := randomSlice(random, fmt.Sprint("n", i))
		for _, c := range both {
			addNodeWith(t, c, slice)
		}
	}
	for _, c := range both {
		addDefaultAccount(t, c)
		store(t, c, client.DeviceClasses, &v1beta1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "any"}})
	}
	var staying []string
	tally := map[string]int{}
	for step := range steps {
		name := fmt.Sprint("p", step)
		claim := &v1beta1.ResourceClaim{ObjectMeta: inDefault(name), Spec: randomClaim(random)}
		pod := podWithClaims(name, corev1.PodResourceClaim{Name: "devices", ResourceClaimName: &name})
		if random.IntN(3) > 0 {
			pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: fmt.Sprint("n", random.IntN(nodes))}
		}
		want, got := placement(t, kubernetes, claim, pod), placement(t, pinnace, claim, pod)
		if got != want {
			t.Fatalf("step %d, %+v: got %s, want %s", step, claim.Spec, got, want)
		}
		outcome, _, _ := strings.Cut(want, " ")
		tally[outcome]++
		leaving := name
		if outcome == "placed" && pod.Spec.NodeSelector != nil {
			if staying = append(staying, name); len(staying) < 4 {
				continue
			}
			leaving, staying = staying[0], staying[1:]
		}
		for _, c := range both {
			removeWithClaim(t, c, leaving)
		}
	}
	if t.Log(tally); tally["placed"] < steps/5 || tally[corev1.PodReasonUnschedulable] < steps/5 {
		t.Fatal("the outcomes are too much alike to show anything")
	}
}

func randomSlice(random *rand.Rand, node string) *v1beta1.ResourceSlice {
	slice := &v1beta1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: v1beta1.ResourceSliceSpec{
		Driver: "gpu.example", NodeName: node, Pool: v1beta1.ResourcePool{Name: node, ResourceSliceCount: 1},
	}}
	for i := range 4 + random.IntN(3) {
		slice.Spec.Devices = append(slice.Spec.Devices, v1beta1.Device{Name: fmt.Sprint("d", i), Basic: &v1beta1.BasicDevice{
			Attributes: map[v1beta1.QualifiedName]v1beta1.DeviceAttribute{"numa": {IntValue: new(random.Int64N(2))}, "model": {IntValue: new(random.Int64N(3))}},
			Capacity:   map[v1beta1.QualifiedName]v1beta1.DeviceCapacity{"memory": {Value: *resource.NewQuantity(1+random.Int64N(4), resource.DecimalSI)}},
		}})
	}
	return slice
}

func randomClaim(random *rand.Rand) (spec v1beta1.ResourceClaimSpec) {
	for i := range 1 + random.IntN(2) {
		request := v1beta1.DeviceRequest{Name: fmt.Sprint("r", i), DeviceClassName: "any", Count: 1 + random.Int64N(2)}
		if random.IntN(6) == 0 {
			request.AllocationMode, request.Count = v1beta1.DeviceAllocationModeAll, 0
		}
		expression := []string{
			"true", fmt.Sprint(`device.attributes["gpu.example"].model == `, random.IntN(4)),
			fmt.Sprintf(`device.capacity["gpu.example"].memory.isGreaterThan(quantity("%d"))`, random.IntN(4)),
		}[random.IntN(3)]
		request.Selectors = []v1beta1.DeviceSelector{{CEL: &v1beta1.CELDeviceSelector{Expression: expression}}}
		spec.Devices.Requests = append(spec.Devices.Requests, request)
	}
	// With All, a constraint that cannot be met is an error, which Kubernetes reports from whichever node is first.
	if random.IntN(2) == 0 && !slices.ContainsFunc(spec.Devices.Requests, func(r v1beta1.DeviceRequest) bool { return r.Count == 0 }) {
		spec.Devices.Constraints = []v1beta1.DeviceConstraint{{MatchAttribute: new(v1beta1.FullyQualifiedName("gpu.example/numa"))}}
	}
	return spec
}

func addNodeWith(t *testing.T, c client.Interface, slice *v1beta1.ResourceSlice) {
	name := slice.Spec.NodeName
	store(t, c, client.Nodes, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}},
	})
	_, err := client.Nodes.On(c).Patch(t.Context(), "", "", name, types.MergePatchType, []byte(`{"spec":{"taints":null}}`))
	succeed(t, err)
	store(t, c, client.ResourceSlices, slice)
}

// placement says why a pod is not placed, or else, if it had no choice of node, which devices it got.
func placement(t *testing.T, c client.Interface, claim *v1beta1.ResourceClaim, pod *corev1.Pod) string {
	store(t, c, client.ResourceClaims, claim)
	store(t, c, client.Pods, pod)
	pod = awaitObject(t, c, client.Pods, pod.Name, func(pod *corev1.Pod) bool { return len(pod.Status.Conditions) > 0 })
	switch {
	case pod.Spec.NodeName == "":
		return pod.Status.Conditions[0].Reason + " " + pod.Status.Conditions[0].Message
	case pod.Spec.NodeSelector == nil:
		return "placed"
	}
	claim, err := client.ResourceClaims.On(c).GetLatest(t.Context(), claim.Namespace, claim.Name)
	succeed(t, err)
	return fmt.Sprint("placed ", devicesOf(claim))
}

func removeWithClaim(t *testing.T, c client.Interface, name string) {
	succeed(t, client.Pods.On(c).Delete(t.Context(), metav1.NamespaceDefault, name, metav1.DeleteOptions{}))
	claim := awaitObject(t, c, client.ResourceClaims, name, func(claim *v1beta1.ResourceClaim) bool { return len(claim.Finalizers) == 0 })
	succeed(t, controller.Delete(t.Context(), c, client.ResourceClaims.Resource, claim))
}
