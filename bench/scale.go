package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	podsPerDeployment = 1000
	podsPerFullNode   = 30
	scaleLimit        = time.Hour
)

var (
	scaleFill    = figure{name: "Scale: until all pods are available", format: "%.0f s"}
	scaleMemory  = figure{name: "Scale: peak memory", format: "%.0f MB"}
	scaleFilling = figure{name: "Scale: single-object calls meanwhile, 99th percentile", format: "%.3f s"}
	scaleFull    = figure{name: "Scale: the same once full", format: "%.3f s"}
	scaleRestart = figure{name: "Scale: from a restart to the first answer", format: "%.1f s"}
	scaleResumed = figure{name: "Scale: from that restart to a new pod that is available", format: "%.1f s"}
)

// scale is the scenario that fills a number of simulated nodes, kills the server and starts it again.
func scale(nodes int) measurer {
	return func(ctx context.Context, start starter, results *samples) error {
		return afresh(ctx, start, scaleLimit, func(ctx context.Context, l *launch) error {
			err := l.timeCalls(ctx, results, scaleFilling, func() error { return l.fill(ctx, nodes*podsPerFullNode/podsPerDeployment) })
			if err != nil {
				return err
			}
			results.add(scaleFill, time.Since(l.began).Seconds())
			err1 := l.timeCalls(ctx, results, scaleFull, func() error { time.Sleep(time.Minute); return nil })
			peak, err2 := l.peakMegabytes()
			l.stop()
			if err := errors.Join(err1, err2, l.start(ctx, start)); err != nil {
				return err
			}
			if _, err := l.typed.AppsV1().Deployments(metav1.NamespaceDefault).Get(ctx, "app-0", metav1.GetOptions{}); err != nil {
				return err
			}
			results.add(scaleRestart, time.Since(l.began).Seconds())
			err = errors.Join(l.createDeployment(ctx, "after", 1), l.awaitAvailable(ctx, "after"))
			results.add(scaleResumed, time.Since(l.began).Seconds())
			time.Sleep(idleTime)
			later, err2 := l.peakMegabytes()
			results.add(scaleMemory, max(peak, later))
			return errors.Join(err, err2)
		})
	}
}

// fill rolls out four Deployments at a time.
func (l *launch) fill(ctx context.Context, deployments int) error {
	rollouts, ctx := errgroup.WithContext(ctx)
	rollouts.SetLimit(4)
	for i := range deployments {
		name := fmt.Sprint("app-", i)
		rollouts.Go(func() error {
			if err := l.createDeployment(ctx, name, podsPerDeployment); err != nil {
				return err
			}
			return l.awaitAvailable(ctx, name)
		})
		if i%10 == 9 {
			megabytes, _ := l.megabytes() // only for progress
			fmt.Fprintf(os.Stderr, "%d of %d Deployments begun after %.0f s, in %.0f MB\n", i+1, deployments, time.Since(l.began).Seconds(), megabytes)
		}
	}
	return rollouts.Wait()
}

// timeCalls creates, gets, patches and deletes a pod, ten times a second for as long as work lasts. Each round starts
// on time whether or not the one before is over, so that a stall counts as often as users would meet it.
func (l *launch) timeCalls(ctx context.Context, results *samples, f figure, work func() error) error {
	pods := l.typed.CoreV1().Pods(metav1.NamespaceDefault)
	var times samples
	timed := func(call func() error) error {
		began := time.Now()
		defer func() { times.add(f, time.Since(began).Seconds()) }()
		return call()
	}
	round := func() error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "timed-"}, Spec: podTemplate("").Spec}
		if err := timed(func() (err error) { pod, err = pods.Create(ctx, pod, metav1.CreateOptions{}); return err }); err != nil {
			return err
		}
		return errors.Join(
			timed(func() error { _, err := pods.Get(ctx, pod.Name, metav1.GetOptions{}); return err }),
			timed(func() error {
				_, err := pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"labels":{"seen":"yes"}}}`), metav1.PatchOptions{})
				return err
			}),
			timed(func() error { return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}) }),
		)
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	var rounds errgroup.Group
	for ticks := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ticks:
			rounds.Go(round)
		case err := <-done:
			if err = errors.Join(err, rounds.Wait()); err == nil && len(times.of[f]) > 0 {
				results.add(f, slices.Sorted(slices.Values(times.of[f]))[len(times.of[f])*99/100])
			}
			return err
		}
	}
}
