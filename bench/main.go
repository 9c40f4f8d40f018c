// Command bench measures Pinnace, and real Kubernetes beside it if given its programs. docs/performance.md has the
// method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"text/tabwriter"
)

// figure is one row of the result.
type figure struct {
	name, format   string
	higherIsBetter bool
}

var (
	firstPod    = figure{name: "Exec to the first bound pod", format: "%.3f s"}
	idleMemory  = figure{name: "Idle memory (PSS)", format: "%.0f MB"}
	rolloutRate = figure{name: fmt.Sprintf("Deployment of %d pods on %d nodes, to all bound", rolloutPods, rolloutNodes), format: "%.0f pods/s", higherIsBetter: true}
)

// samples holds every run's value of each figure.
type samples map[figure][]float64

func (s samples) median(f figure) float64 { return slices.Sorted(slices.Values(s[f]))[len(s[f])/2] }

func (s samples) describe(f figure) string {
	return fmt.Sprintf(f.format+" ("+f.format+" to "+f.format+")", s.median(f), slices.Min(s[f]), slices.Max(s[f]))
}

func main() {
	program := flag.String("pinnace", "bin/pinnace", "the program to measure")
	reference := flag.String("reference", "", "a folder with etcd and the kube-* programs, to measure beside it")
	runs := flag.Int("runs", 3, "how often each is started")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	subjects := []starter{pinnaceStarter(*program)}
	if *reference != "" {
		subjects = append(subjects, referenceStarter(*reference))
	}
	results := []samples{{}, {}}
	for run := range max(*runs, 1) {
		fmt.Fprintf(os.Stderr, "run %d\n", run+1)
		for i, start := range subjects {
			if err := measure(ctx, start, results[i]); err != nil {
				fmt.Fprintln(os.Stderr, "bench:", err)
				os.Exit(1)
			}
		}
	}
	if err := measureLibrary(ctx, results[0]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
	report(results[0], results[1])
}

func report(own, real samples) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprint(table, "Median (range)\tPinnace")
	if len(real) > 0 {
		fmt.Fprint(table, "\tKubernetes\tBetter by")
	}
	for _, f := range []figure{firstPod, idleMemory, rolloutRate, libraryStart, libraryMemory, forkOfData, forkOfPods} {
		fmt.Fprintf(table, "\n%s\t%s", f.name, own.describe(f))
		if len(real[f]) == 0 {
			continue
		}
		ratio := real.median(f) / own.median(f)
		if f.higherIsBetter {
			ratio = 1 / ratio
		}
		fmt.Fprintf(table, "\t%s\t%.1f×", real.describe(f), ratio)
	}
	fmt.Fprintln(table)
}
