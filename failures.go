package pinnace

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller/nodelifecycle"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// FailPod ends a pod for good in the phase Failed, as an eviction does, and waits until the cluster has reacted.
// For containers that crash, exit with a code or fail a probe, give the pod the sim.pinnace annotations.
func (c *Cluster) FailPod(ctx context.Context, namespace, name string) error {
	pods := client.Pods.On(c.running.Client())
	return c.change(ctx, func() error {
		pod, err := pods.Get(ctx, namespace, name)
		if err != nil {
			return err
		}
		if podlife.Finished(pod) {
			return fmt.Errorf("pod %s/%s cannot fail: it has already ended as %s", namespace, name, pod.Status.Phase)
		}
		pod = pod.DeepCopy()
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, "SimulatedFailure", "The pod was made to fail."
		for _, condition := range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady} {
			podcondition.Set(pod, corev1.PodCondition{Type: condition, Status: corev1.ConditionFalse, Reason: "PodFailed"}, c.Now())
		}
		_, err = pods.UpdateStatus(ctx, pod)
		return err
	})
}

// FailNode cuts a simulated node off, and returns once the cluster has noticed: the node is tainted, and its pods are
// not ready. They are evicted when their tolerations run out, by default after Advance has added five minutes.
func (c *Cluster) FailNode(ctx context.Context, name string) error {
	if err := c.setNodeFailure(ctx, name, `"`+simulated.Unreachable+`"`); err != nil {
		return err
	}
	nodes := client.Nodes.On(c.running.Client())
	return c.change(ctx, func() error {
		node, err := nodes.Get(ctx, "", name)
		if err != nil {
			return err
		}
		// The node controller does this too, but only after most of a minute in real time.
		if silent := nodelifecycle.MarkSilent(node, metav1.NewTime(c.Now())); silent != nil {
			_, err = nodes.UpdateStatus(ctx, silent)
		}
		return err
	})
}

// RecoverNode undoes FailNode, and waits until the cluster has reacted.
func (c *Cluster) RecoverNode(ctx context.Context, name string) error {
	return c.setNodeFailure(ctx, name, "null")
}

func (c *Cluster) setNodeFailure(ctx context.Context, name, jsonValue string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, simulated.Failure, jsonValue)
	return c.change(ctx, func() error {
		_, err := client.Nodes.On(c.running.Client()).Patch(ctx, "", "", name, types.MergePatchType, patch)
		return err
	})
}

// change makes a write, and lets the cluster react.
func (c *Cluster) change(ctx context.Context, write func() error) error {
	if err := retry.RetryOnConflict(retry.DefaultBackoff, write); err != nil {
		return err
	}
	return c.Settle(ctx)
}
