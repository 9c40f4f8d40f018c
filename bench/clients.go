package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
)

type clients struct {
	typed    kubernetes.Interface
	metadata metadata.Interface
}

// addNodes makes Node objects that say they are ready. No agent is behind them.
func (c clients) addNodes(ctx context.Context, from, to int) error {
	room := corev1.ResourceList{"cpu": resource.MustParse("32"), "memory": resource.MustParse("128Gi"), "pods": resource.MustParse("110")}
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := from; i < to; i++ {
		name := fmt.Sprint("node-", i)
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
			Status: corev1.NodeStatus{Capacity: room.DeepCopy(), Conditions: []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()},
			}},
		}
		writers.Go(func() error {
			_, err := c.typed.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
			return err
		})
	}
	return writers.Wait()
}

// podTemplate tolerates every taint, so that neither subject waits for its node controller.
func podTemplate(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}, Spec: corev1.PodSpec{
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Containers: []corev1.Container{{Name: "app", Image: "app:1", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("64Mi")},
		}}},
	}}
}

func (c clients) createDeployment(ctx context.Context, name string, replicas int32) error {
	template := podTemplate(name)
	_, err := c.typed.AppsV1().Deployments(metav1.NamespaceDefault).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}, metav1.CreateOptions{})
	return err
}

// deploy returns once all of a new Deployment's pods are bound.
func (c clients) deploy(ctx context.Context, name string, replicas int32) error {
	if err := c.createDeployment(ctx, name, replicas); err != nil {
		return err
	}
	return c.awaitBound(ctx, "app="+name, int(replicas))
}

// awaitAvailable returns once a Deployment has only pods of its present template, and all are available.
func (c clients) awaitAvailable(ctx context.Context, name string) error {
	for {
		events, err := c.typed.AppsV1().Deployments(metav1.NamespaceDefault).Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: name}))
		if err != nil {
			return fmt.Errorf("waiting for Deployment %s: %w", name, err)
		}
		for event := range events.ResultChan() {
			d, ok := event.Object.(*appsv1.Deployment)
			if ok && d.Status.ObservedGeneration == d.Generation &&
				d.Status.Replicas == *d.Spec.Replicas && d.Status.UpdatedReplicas == d.Status.Replicas && d.Status.AvailableReplicas == d.Status.Replicas {
				events.Stop()
				return nil
			}
		}
	}
}

// awaitBound watches again when the server ends a watch, as Kubernetes does in a burst.
func (c clients) awaitBound(ctx context.Context, selector string, count int) error {
	pods := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(metav1.NamespaceDefault)
	options := metav1.ListOptions{LabelSelector: selector, FieldSelector: "spec.nodeName!=", ResourceVersion: "0"}
	for bound := map[string]bool{}; len(bound) < count; {
		events, err := pods.Watch(ctx, options)
		if err != nil {
			return fmt.Errorf("with %d of %d pods bound: %w", len(bound), count, err)
		}
		for event := range events.ResultChan() {
			if pod, ok := event.Object.(*metav1.PartialObjectMetadata); ok {
				if bound[pod.Name] = true; len(bound) == count {
					break
				}
			}
		}
		events.Stop()
	}
	return nil
}
