package workloads

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	drav1 "k8s.io/kubelet/pkg/apis/dra/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/dra"
	"github.com/pinnace-k8s/pinnace/internal/agent/plugins"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/grpcsocket"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// moodyDriver answers nothing while it hangs.
type moodyDriver struct {
	drav1.UnimplementedDRAPluginServer
	hangs atomic.Bool
}

func (d *moodyDriver) NodePrepareResources(ctx context.Context, request *drav1.NodePrepareResourcesRequest) (*drav1.NodePrepareResourcesResponse, error) {
	if d.hangs.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &drav1.NodePrepareResourcesResponse{Claims: map[string]*drav1.NodePrepareResourceResponse{request.Claims[0].Uid: {}}}, nil
}

func (*moodyDriver) NodeUnprepareResources(_ context.Context, request *drav1.NodeUnprepareResourcesRequest) (*drav1.NodeUnprepareResourcesResponse, error) {
	return &drav1.NodeUnprepareResourcesResponse{Claims: map[string]*drav1.NodeUnprepareResourceResponse{request.Claims[0].Uid: {}}}, nil
}

// draNode is the node's part of DRA by itself, with a clock and a timeout that a test can wait for.
type draNode struct {
	*dra.Manager
	t       *testing.T
	cluster *clustertest.Cluster
	dir     nodedir.Dir
	clock   *clocktesting.FakeClock
	queues  *queue.Group
	driver  moodyDriver
	retries atomic.Int32
}

func newDRANode(t *testing.T) *draNode {
	n := &draNode{t: t, cluster: clustertest.Start(t, cluster.Config{Controllers: []string{}}), dir: nodedir.Dir(t.TempDir())}
	n.clock = clocktesting.NewFakeClock(time.Now())
	n.queues = queue.NewGroup(t.Context(), n.clock, slog.New(slog.DiscardHandler))
	return n
}

// start may be called again, as after a crash. It registers the driver gpu.example.
func (n *draNode) start(timeout time.Duration) {
	var err error
	n.Manager, err = dra.Open(n.dir, "a", timeout)
	succeed(n.t, err)
	succeed(n.t, n.Start(n.t.Context(), agent.Facilities{
		Client: n.cluster.Client().As(client.NodeIdentity("a")), Queues: n.queues, Release: n.cluster.Release(), RetryPods: func() { n.retries.Add(1) },
	}))
	listener, err := grpcsocket.Listen(n.dir.Join("dra.sock"))
	succeed(n.t, err)
	server := grpc.NewServer()
	drav1.RegisterDRAPluginServer(server, &n.driver)
	go func() { _ = server.Serve(listener) }()
	n.t.Cleanup(server.Stop)
	conn, err := grpcsocket.Dial(n.dir.Join("dra.sock"))
	succeed(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	succeed(n.t, n.Register(n.t.Context(), &plugins.Plugin{Name: "gpu.example", Versions: []string{drav1.DRAPluginService}, Conn: conn}))
}

// podOnTheGPU returns a pod with a claim for the node's one device.
func (n *draNode) podOnTheGPU(name string) *corev1.Pod {
	c := n.cluster.Client()
	addDefaultAccount(n.t, c)
	pod := store(n.t, c, client.Pods, podWithClaims(name, corev1.PodResourceClaim{Name: "gpu", ResourceClaimName: &name}))
	claim := store(n.t, c, client.ResourceClaims, &v1beta1.ResourceClaim{ObjectMeta: inDefault(name), Spec: gpusClaim(1)}).DeepCopy()
	claim.Status.ReservedFor = []v1beta1.ResourceClaimConsumerReference{podclaims.Consumer(pod)}
	claim.Status.Allocation = &v1beta1.AllocationResult{Devices: v1beta1.DeviceAllocationResult{
		Results: []v1beta1.DeviceRequestAllocationResult{{Request: "gpus", Driver: "gpu.example", Pool: "a", Device: "d0"}},
	}}
	_, err := client.ResourceClaims.On(c).UpdateStatus(n.t.Context(), claim)
	succeed(n.t, err)
	return pod
}

func (n *draNode) wantFailure(pod *corev1.Pod, message string) {
	n.t.Helper()
	if err := n.Prepare(n.t.Context(), pod); err == nil || !strings.Contains(err.Error(), message) {
		n.t.Fatalf("got %v, want %q", err, message)
	}
}

func TestDriverThatHangsIsGivenUpOnAndAskedAgain(t *testing.T) {
	t.Parallel()
	n := newDRANode(t)
	n.start(200 * time.Millisecond)
	pod := n.podOnTheGPU("p")
	n.driver.hangs.Store(true)
	n.wantFailure(pod, "NodePrepareResources failed: rpc error")
	if !n.Holds(pod.UID) {
		t.Fatal("the claim would never be unprepared, though the driver may have begun")
	}
	n.driver.hangs.Store(false)
	clustertest.Eventually(t, func() error { return n.Prepare(t.Context(), pod) })
}

func TestDeviceIsNotPreparedWhileAnEarlierClaimHasIt(t *testing.T) {
	t.Parallel()
	n := newDRANode(t)
	n.start(dra.CallTimeout)
	first, second := n.podOnTheGPU("first"), n.podOnTheGPU("second")
	succeed(t, n.Prepare(t.Context(), first))
	n.start(dra.CallTimeout)
	n.wantFailure(second, "waiting until claim default/first is unprepared, which still has [gpu.example/a/d0]")
	n.retries.Store(0)
	if succeed(t, n.Unprepare(t.Context(), first.UID)); n.retries.Load() != 1 {
		t.Fatal("the waiting pod is not woken")
	}
	succeed(t, n.Prepare(t.Context(), second))
}

func TestSlicesGoIfTheirDriverDoesNotReturnAfterAStart(t *testing.T) {
	t.Parallel()
	n := newDRANode(t)
	for _, name := range []string{"a.gpu.example", "a.gone.example", "b.gone.example"} {
		node, driver, _ := strings.Cut(name, ".")
		store(t, n.cluster.Client(), client.ResourceSlices, &v1beta1.ResourceSlice{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       v1beta1.ResourceSliceSpec{Driver: driver, NodeName: node, Pool: v1beta1.ResourcePool{Name: node, ResourceSliceCount: 1}},
		})
	}
	n.start(dra.CallTimeout)
	for _, want := range []string{"[a.gone.example a.gpu.example b.gone.example]", "[a.gpu.example b.gone.example]"} {
		n.clock.Step(20 * time.Second)
		<-n.queues.Idle()
		stored, err := client.ResourceSlices.On(n.cluster.Client()).List(t.Context(), "")
		succeed(t, err)
		var names []string
		for _, slice := range stored {
			names = append(names, slice.Name)
		}
		if got := fmt.Sprint(names); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
