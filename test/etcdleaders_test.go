//go:build unix

package test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/pinnace-k8s/pinnace/internal/store/etcd/etcdtest"
)

var resourceClaims = schema.GroupVersionResource{Group: "resource.k8s.io", Version: "v1beta1", Resource: "resourceclaims"}

func gpuClaim(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": resourceClaims.GroupVersion().String(), "kind": "ResourceClaim", "metadata": map[string]any{"name": name},
		"spec": map[string]any{"devices": map[string]any{"requests": []any{map[string]any{"name": "gpu", "deviceClassName": "gpu.sim.pinnace"}}}},
	}}
}

func heldByClaim(obj metav1.Object) (devices []any) {
	results, _, _ := unstructured.NestedSlice(obj.(*unstructured.Unstructured).Object, "status", "allocation", "devices", "results")
	for _, result := range results {
		devices = append(devices, fmt.Sprint(result.(map[string]any)["pool"], "/", result.(map[string]any)["device"]))
	}
	return devices
}

func heldByNode(obj metav1.Object) []any {
	if cidr := obj.(*corev1.Node).Spec.PodCIDR; cidr != "" {
		return []any{cidr}
	}
	return nil
}

// useOnce makes a node and a pod with a GPU, waits until they have a range and a device, and deletes them.
func useOnce(ctx context.Context, s *etcdServer, claims dynamic.ResourceInterface, name string) error {
	meta, pods, nodes := metav1.ObjectMeta{Name: name}, s.CoreV1().Pods("default"), s.CoreV1().Nodes()
	_, claimErr := claims.Create(ctx, gpuClaim(name), metav1.CreateOptions{})
	_, nodeErr := nodes.Create(ctx, &corev1.Node{ObjectMeta: meta}, metav1.CreateOptions{})
	_, podErr := pods.Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "app", Image: "app"}}, ResourceClaims: []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &name}},
	}}, metav1.CreateOptions{})
	err := errors.Join(claimErr, nodeErr, podErr)
	for ; err == nil; backOff(ctx) {
		pod, podErr := pods.Get(ctx, name, metav1.GetOptions{})
		node, nodeErr := nodes.Get(ctx, name, metav1.GetOptions{})
		if err = errors.Join(podErr, nodeErr); pod.Spec.NodeName != "" && node.Spec.PodCIDR != "" {
			break
		}
	}
	now := *metav1.NewDeleteOptions(0)
	return errors.Join(err, pods.Delete(ctx, name, now), claims.Delete(ctx, name, now), nodes.Delete(ctx, name, now))
}

// A leader that was frozen wakes up with work under way, and believes that it still leads.
func TestLeadersOnEtcdGiveNothingOutTwice(t *testing.T) {
	t.Parallel()
	flags := append(onEtcd(etcdtest.Start(t, etcdtest.Options{})[0].URL), secretFlag(t), "--cluster-cidr=10.244.0.0/21")
	frozen, killed := newEtcdServer(t, flags...), newEtcdServer(t, flags...)
	steady := newEtcdServer(t, append(flags, "--sim-nodes=1", "--sim-gpus=model=H100,memory=80Gi,count=3")...)
	for _, s := range []*etcdServer{frozen, killed, steady} {
		startAll(s)
	}
	waitUntil(t, func() error {
		_, err := steady.CoreV1().ServiceAccounts("default").Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	tr, claims := &trial{t: t, servers: []*etcdServer{steady}, stride: 12}, dynamic.NewForConfigOrDie(steady.config).Resource(resourceClaims).Namespace("default")
	var users, watchers sync.WaitGroup
	var ofClaims, ofNodes []change
	working, stop := context.WithCancel(t.Context())
	t.Cleanup(func() { users.Wait(); watchers.Wait() })
	defer stop()
	watchers.Go(func() {
		ofClaims = tr.follow(0, "", func(_ *etcdServer, options metav1.ListOptions) (watch.Interface, error) {
			return claims.Watch(t.Context(), options)
		})
	})
	watchers.Go(func() {
		ofNodes = tr.follow(0, "", func(s *etcdServer, options metav1.ListOptions) (watch.Interface, error) {
			return s.CoreV1().Nodes().Watch(t.Context(), options)
		})
	})
	for user := range 5 {
		users.Go(func() {
			for i := 0; working.Err() == nil; i++ {
				if err := useOnce(working, steady, claims, fmt.Sprint("use-", user, "-", i)); err == nil {
					tr.answered[0].Add(1)
				} else if working.Err() == nil {
					t.Error(err)
					return
				}
			}
		})
	}

	tr.progress(0)
	check(t, frozen.process.Process.Signal(syscall.SIGSTOP))
	tr.progress(0)
	check(t, frozen.process.Process.Signal(syscall.SIGCONT))
	waitUntil(t, func() error { return expectPart(frozen.said(), "no longer leads") })
	killed.stop(syscall.SIGKILL)
	tr.progress(0)
	stop()
	users.Wait()
	_, claimErr := claims.Create(t.Context(), gpuClaim("last"), metav1.CreateOptions{})
	_, nodeErr := steady.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "last"}}, metav1.CreateOptions{})
	check(t, errors.Join(claimErr, nodeErr))
	watchers.Wait()
	check(t, errors.Join(checkAllocations(ofClaims, heldByClaim), checkAllocations(ofNodes, heldByNode)))
}
