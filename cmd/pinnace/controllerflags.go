package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// shortestGracePeriod leaves room for two of a node's lease renewals.
const shortestGracePeriod = 20 * time.Second

// addControllerFlags adds the flags that kube-controller-manager has for the same settings.
func addControllerFlags(flags *pflag.FlagSet, options *controller.Options) {
	addAutoscalerFlags(flags, &options.Autoscaler)
	options.Workers = map[string]int{}
	for name, kind := range map[string]string{
		"cron-job": "CronJob", "daemonset": "DaemonSet", "deployment": "Deployment", "job": "Job",
		"replicaset": "ReplicaSet", "statefulset": "StatefulSet", "horizontal-pod-autoscaler": "HorizontalPodAutoscaler",
	} {
		addParsedFlag(flags, "concurrent-"+name+"-syncs", "the `number` of "+kind+"s that are synced at once", "8", func(value string) error {
			workers, err := strconv.Atoi(value)
			if err != nil || workers < 1 {
				return errors.New("give a whole number of at least 1")
			}
			options.Workers[kind] = workers
			return nil
		})
	}
	addParsedFlag(flags, "node-monitor-grace-period", "the `duration` after which a silent node counts as unreachable", "50s", func(value string) error {
		period, err := time.ParseDuration(value)
		if err != nil || period < shortestGracePeriod {
			return errors.New("give a duration of at least 20s, because nodes report every 10s")
		}
		options.NodeMonitorGracePeriod = period
		return nil
	})
	addParsedFlag(flags, "terminated-pod-gc-threshold", "the `number` of finished pods that are kept; 0 keeps all", "12500", func(value string) error {
		threshold, err := strconv.Atoi(value)
		if err != nil {
			return errors.New("give a whole number")
		}
		if options.TerminatedPodThreshold = threshold; threshold == 0 {
			options.TerminatedPodThreshold = -1
		}
		return nil
	})
}

// parsedFlag is a flag with a parser of its own. Unlike pflag's, it can show its value.
type parsedFlag struct {
	text  string
	parse func(string) error
}

func addParsedFlag(flags *pflag.FlagSet, name, usage, fallback string, parse func(string) error) {
	flags.Var(&parsedFlag{text: fallback, parse: parse}, name, usage)
}

func (f *parsedFlag) String() string { return f.text }
func (f *parsedFlag) Type() string   { return "value" }

func (f *parsedFlag) Set(text string) error {
	f.text = text
	return f.parse(text)
}
