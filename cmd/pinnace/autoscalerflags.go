package main

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// addAutoscalerFlags adds the flags that kube-controller-manager has for HorizontalPodAutoscalers.
func addAutoscalerFlags(flags *pflag.FlagSet, options *controller.AutoscalerOptions) {
	const prefix = "horizontal-pod-autoscaler-"
	addParsedFlag(flags, prefix+"sync-period", "the `duration` between two looks at an autoscaler's metrics", "15s", func(value string) (err error) {
		if options.SyncPeriod, err = time.ParseDuration(value); err != nil || options.SyncPeriod <= 0 {
			return errors.New("give a duration above zero, such as 15s")
		}
		return nil
	})
	addParsedFlag(flags, prefix+"tolerance", "the `fraction` by which a metric may miss its target without scaling", "0.1", func(value string) error {
		tolerance, err := strconv.ParseFloat(value, 64)
		if err != nil || tolerance < 0 || math.IsNaN(tolerance) {
			return errors.New("give a fraction that is not negative, such as 0.1")
		}
		options.Tolerance = &tolerance
		return nil
	})
	addDuration := func(name, usage, fallback string, option **time.Duration) {
		addParsedFlag(flags, prefix+name, usage, fallback, func(value string) error {
			duration, err := time.ParseDuration(value)
			if err != nil || duration < 0 {
				return errors.New("give a duration that is not negative, such as " + fallback)
			}
			*option = &duration
			return nil
		})
	}
	addDuration("downscale-stabilization", "the `duration` for which an autoscaler keeps its highest recommendation", "5m", &options.DownscaleStabilization)
	addDuration("cpu-initialization-period", "the `duration` after a pod's start in which its CPU counts only once it is ready", "5m", &options.CPUInitializationPeriod)
	addDuration("initial-readiness-delay", "the `duration` after a pod's start in which turning unready means it never was ready", "30s", &options.InitialReadinessDelay)
}
