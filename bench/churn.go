package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

const (
	churnNodes  = 50
	churnPods   = 50 // in each Deployment, one of which is replaced every second
	churnKept   = 10
	churnStages = 6
	// churnEventTTL stands for the usual hour, before which events only pile up.
	churnEventTTL = "2m"
)

// churn is the scenario that keeps replacing Deployments with ones of new names.
func churn(length time.Duration) measurer {
	return func(ctx context.Context, start starter, results *samples) error {
		return afresh(ctx, start, length+runLimit, func(ctx context.Context, l *launch) error {
			dir, err := datadir.At(l.dir)
			if err != nil {
				return err
			}
			made, ticks := 0, time.Tick(time.Second)
			for stage := 1; stage <= churnStages; stage++ {
				elapsed := length * time.Duration(stage) / churnStages
				for ; time.Since(l.began) < elapsed; made++ {
					<-ticks
					if err := l.replaceDeployment(ctx, made); err != nil {
						return err
					}
				}
				megabytes, err1 := l.megabytes()
				file, err2 := os.Stat(dir.Store())
				if err := errors.Join(err1, err2); err != nil {
					return err
				}
				results.add(figure{name: fmt.Sprintf("Churn: memory after %s and %d pods", elapsed, made*churnPods), format: "%.0f MB"}, megabytes)
				results.add(figure{name: fmt.Sprintf("Churn: data file after %s", elapsed), format: "%.0f MB"}, float64(file.Size())/1e6)
			}
			return nil
		})
	}
}

func (l *launch) replaceDeployment(ctx context.Context, number int) error {
	name := fmt.Sprint("app-", number)
	if err := l.createDeployment(ctx, name, churnPods); err != nil {
		return err
	}
	if err := l.awaitAvailable(ctx, name); err != nil || number < churnKept {
		return err
	}
	return l.typed.AppsV1().Deployments(metav1.NamespaceDefault).Delete(ctx, fmt.Sprint("app-", number-churnKept), metav1.DeleteOptions{})
}
