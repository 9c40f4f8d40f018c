package oci

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// BenchmarkPodLife reports the median time of each step, from opening a runtime that has no bridge yet.
func BenchmarkPodLife(b *testing.B) {
	runtimetest.IsolateBenchmark(b, func(b *testing.B) {
		f := newFixture(b)
		samples := map[string][]time.Duration{}
		step := func(name string, do func()) {
			start := time.Now()
			do()
			samples[name] = append(samples[name], time.Since(start))
		}
		stop := func() { must(b, errors.Join(f.Close(), Teardown(f.dir))) }
		defer stop()
		for b.Loop() {
			var pod runtime.Sandbox
			var c runtime.Container
			stop()
			step("open", f.open)
			step("first-sandbox", func() { pod = f.pod(podConfig{}) })
			must(b, f.RemoveSandbox(b.Context(), pod.ID))
			step("sandbox", func() { pod = f.pod(podConfig{}) })
			step("container", func() { c = f.start(pod, config{}) })
			step("exec", func() { f.exec(c) })
			step("removal", func() { must(b, f.RemoveSandbox(b.Context(), pod.ID)) })
		}
		for name, times := range samples {
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "ms/"+name)
		}
	})
}
