package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pinnace-k8s/pinnace"
)

const (
	furtherClusters = 21
	forkedObjects   = 10000
)

var (
	libraryStart  = figure{name: "Library: a further cluster, to its first answer", format: "%.1f ms"}
	libraryMemory = figure{name: "Library: memory that it holds", format: "%.1f MB"}
	forkOfData    = figure{name: fmt.Sprintf("Library: fork with %d ConfigMaps, to its first answer", forkedObjects), format: "%.1f ms"}
	forkOfPods    = figure{name: fmt.Sprintf("Library: fork with %d running pods, to its first answer", forkedObjects), format: "%.1f ms"}
)

// measureLibrary adds the figures of clusters in this process.
func measureLibrary(ctx context.Context, _ starter, results *samples) error {
	configMap := func(api kubernetes.Interface, name string) error {
		_, err := api.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"name": name},
		}, metav1.CreateOptions{})
		return err
	}
	pod := func(api kubernetes.Interface, name string) error {
		_, err := api.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
		}, metav1.CreateOptions{})
		return err
	}
	return errors.Join(
		measureStarts(ctx, results),
		measureForks(ctx, results, forkOfData, pinnace.Config{}, configMap),
		measureForks(ctx, results, forkOfPods, pinnace.Config{SimNodes: forkedObjects / 100}, pod),
	)
}

// timed adds the time from the call to a first answer over HTTPS, and then lets the cluster settle.
func timed(ctx context.Context, results *samples, f figure, start func(context.Context) (*pinnace.Cluster, error)) (*pinnace.Cluster, error) {
	began := time.Now()
	cluster, err := start(ctx)
	if err != nil {
		return nil, err
	}
	_, err = kubernetes.NewForConfigOrDie(cluster.RESTConfig()).CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
	results.add(f, time.Since(began).Seconds()*1000)
	return cluster, errors.Join(err, cluster.Settle(ctx))
}

func measureStarts(ctx context.Context, results *samples) error {
	start := func(ctx context.Context) (*pinnace.Cluster, error) { return pinnace.Start(ctx, pinnace.Config{}) }
	var before float64
	for i := range furtherClusters + 1 {
		into := results
		if i == 0 {
			into = &samples{} // the first also makes what all share
		}
		cluster, err := timed(ctx, into, libraryStart, start)
		if err != nil {
			return err
		}
		defer cluster.Close()
		if i == 0 {
			before = megabytesInUse()
		}
	}
	results.add(libraryMemory, (megabytesInUse()-before)/furtherClusters)
	return nil
}

func megabytesInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapInuse+stats.StackInuse) / 1e6
}

func measureForks(ctx context.Context, results *samples, f figure, config pinnace.Config, create func(kubernetes.Interface, string) error) error {
	prepared, err := pinnace.Start(ctx, config)
	if err != nil {
		return err
	}
	defer prepared.Close()
	if err := prepared.Settle(ctx); err != nil {
		return err
	}
	api := kubernetes.NewForConfigOrDie(prepared.RESTConfig())
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := range forkedObjects {
		writers.Go(func() error { return create(api, fmt.Sprint("object-", i)) })
	}
	if err := errors.Join(writers.Wait(), prepared.Settle(ctx)); err != nil {
		return err
	}
	for range 5 {
		fork, err := timed(ctx, results, f, prepared.Fork)
		if err != nil {
			return err
		}
		if err := fork.Close(); err != nil {
			return err
		}
	}
	return nil
}
