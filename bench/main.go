// Command bench measures Pinnace, and real Kubernetes beside it if given its programs. docs/performance.md has the
// method.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
)

// measurer adds one sample of each of its figures.
type measurer func(ctx context.Context, start starter, results *samples) error

type scenario struct {
	measure  measurer
	compared bool     // Kubernetes gets the same requests
	once     bool     // it is long, or takes several samples itself
	flags    []string // of pinnace up
}

var (
	program     = flag.String("pinnace", "bin/pinnace", "the program to measure")
	programs    = flag.String("reference", "", "a folder with etcd and the kube-* programs, to measure beside it")
	runs        = flag.Int("runs", 3, "how often each is started")
	chosen      = flag.String("scenarios", "start,pods,watch,rollout,large-rollout,library", "what to measure; there are also scale and churn")
	chart       = flag.String("chart", "", "a file to draw the ratios in, as SVG")
	scaleNodes  = flag.Int("scale-nodes", 5000, "the size of the scale scenario")
	churnLength = flag.Duration("churn-length", 30*time.Minute, "the length of the churn scenario")
)

func scenarios() map[string]scenario {
	return map[string]scenario{
		"start":         {measure: measureStart, compared: true},
		"pods":          {measure: measurePods, compared: true},
		"watch":         {measure: measureWatches, compared: true},
		"rollout":       {measure: rollout(200), compared: true},
		"large-rollout": {measure: rollout(2000)},
		"library":       {measure: measureLibrary, once: true},
		"scale":         {measure: scale(*scaleNodes), once: true, flags: []string{fmt.Sprint("--sim-nodes=", *scaleNodes)}},
		"churn":         {measure: churn(*churnLength), once: true, flags: []string{fmt.Sprint("--sim-nodes=", churnNodes), "--event-ttl=" + churnEventTTL}},
	}
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var own, real samples
	err := measureAll(ctx, &own, &real)
	stop()
	if err == nil {
		if report(&own, &real); *chart != "" {
			err = writeChart(*chart, &own, &real)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func measureAll(ctx context.Context, own, real *samples) error {
	all, names := scenarios(), strings.Split(*chosen, ",")
	for _, name := range names {
		if all[name].measure == nil {
			return fmt.Errorf("there is no scenario %q: choose from %s", name, slices.Sorted(maps.Keys(all)))
		}
	}
	for _, name := range names {
		s := all[name]
		for run := 1; run == 1 || run <= *runs && !s.once; run++ {
			fmt.Fprintf(os.Stderr, "%s, run %d\n", name, run)
			if err := s.measure(ctx, pinnaceStarter(*program, s.flags...), own); err != nil {
				return fmt.Errorf("%s on Pinnace: %w", name, err)
			}
			if !s.compared || *programs == "" {
				continue
			}
			if err := s.measure(ctx, referenceStarter(*programs), real); err != nil {
				return fmt.Errorf("%s on Kubernetes: %w", name, err)
			}
		}
	}
	return nil
}
