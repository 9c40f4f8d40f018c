package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
)

const (
	rolloutPods  = 2000
	rolloutNodes = 200
	settlingTime = 5 * time.Second
	runLimit     = 5 * time.Minute
)

// measure starts a subject anew, and adds one sample of each figure. Both subjects get the same requests.
func measure(ctx context.Context, start starter, results samples) error {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	dir, err := os.MkdirTemp("", "pinnace-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	began := time.Now()
	s, err := start(ctx, dir)
	defer s.stop()
	if err != nil {
		return err
	}
	s.config.QPS = -1
	c := clients{kubernetes.NewForConfigOrDie(s.config), metadata.NewForConfigOrDie(s.config)}
	if err := errors.Join(c.addNodes(ctx, 0, 1), c.deploy(ctx, "first", 1)); err != nil {
		return err
	}
	results[firstPod] = append(results[firstPod], time.Since(began).Seconds())

	time.Sleep(settlingTime)
	megabytes, err := s.megabytes()
	if err != nil {
		return err
	}
	results[idleMemory] = append(results[idleMemory], megabytes)

	if err := c.addNodes(ctx, 1, rolloutNodes); err != nil {
		return err
	}
	time.Sleep(settlingTime)
	began = time.Now()
	if err := c.deploy(ctx, "many", rolloutPods); err != nil {
		return err
	}
	results[rolloutRate] = append(results[rolloutRate], rolloutPods/time.Since(began).Seconds())
	return nil
}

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

// deploy returns once all of a new Deployment's pods are bound. They tolerate every taint, so that neither subject
// waits for its node controller.
func (c clients) deploy(ctx context.Context, name string, replicas int32) error {
	labels := map[string]string{"app": name}
	_, err := c.typed.AppsV1().Deployments(metav1.NamespaceDefault).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				Containers: []corev1.Container{{Name: "app", Image: "app:1", Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("64Mi")},
				}}},
			}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return c.awaitBound(ctx, "app="+name, int(replicas))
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
