package main

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"text/tabwriter"
)

// figure is one row of the result.
type figure struct {
	name, format   string
	higherIsBetter bool
}

// samples holds every run's value of each figure.
type samples struct {
	mu    sync.Mutex
	order []figure
	of    map[figure][]float64
}

func (s *samples) add(f figure, value float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.of == nil {
		s.of = map[figure][]float64{}
	}
	if s.of[f] == nil {
		s.order = append(s.order, f)
	}
	s.of[f] = append(s.of[f], value)
}

func (s *samples) median(f figure) float64 {
	return slices.Sorted(slices.Values(s.of[f]))[len(s.of[f])/2]
}

func (s *samples) describe(f figure) string {
	if len(s.of[f]) == 1 {
		return fmt.Sprintf(f.format, s.median(f))
	}
	return fmt.Sprintf(f.format+" ("+f.format+" to "+f.format+")", s.median(f), slices.Min(s.of[f]), slices.Max(s.of[f]))
}

// advantage is how many times better Pinnace did. There is no such number where a side measured zero.
func advantage(f figure, own, real *samples) (ratio float64, ok bool) {
	ours, theirs := own.median(f), real.median(f)
	switch {
	case ours == 0 || theirs == 0:
		return 0, false
	case f.higherIsBetter:
		return ours / theirs, true
	}
	return theirs / ours, true
}

func report(own, real *samples) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprint(table, "Median (range)\tPinnace")
	if len(real.order) > 0 {
		fmt.Fprint(table, "\tKubernetes\tBetter by")
	}
	for _, f := range own.order {
		fmt.Fprintf(table, "\n%s\t%s", f.name, own.describe(f))
		if len(real.of[f]) == 0 {
			continue
		}
		fmt.Fprintf(table, "\t%s", real.describe(f))
		if ratio, ok := advantage(f, own, real); ok {
			fmt.Fprintf(table, "\t%.1f×", ratio)
		}
	}
	fmt.Fprintln(table)
}
