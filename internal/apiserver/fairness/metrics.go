package fairness

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const metricPrefix = "apiserver_flowcontrol_"

type metrics struct {
	dispatched, rejected      *prometheus.CounterVec
	waiting, executing, seats *prometheus.GaugeVec
	waits                     *prometheus.HistogramVec
	nominalLimit, limit       *prometheus.Desc
}

func newMetrics() metrics {
	labels := func(more ...string) []string { return append([]string{"flow_schema", "priority_level"}, more...) }
	counter := func(name, help string, more ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, labels(more...))
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: metricPrefix + name, Help: help}, labels())
	}
	ofLevel := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(metricPrefix+name, help, []string{"priority_level"}, nil)
	}
	return metrics{
		dispatched: counter("dispatched_requests_total", "Requests that were let through."),
		rejected:   counter("rejected_requests_total", "Requests that were refused with 429.", "reason"),
		waiting:    gauge("current_inqueue_requests", "Requests that wait in a queue."),
		executing:  gauge("current_executing_requests", "Requests that hold seats."),
		seats:      gauge("current_executing_seats", "Seats that are held."),
		waits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: metricPrefix + "request_wait_duration_seconds", Help: "Time that requests waited for seats.",
			Buckets: []float64{0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30},
		}, labels("execute")),
		nominalLimit: ofLevel("nominal_limit_seats", "A level's own seats."),
		limit:        ofLevel("current_limit_seats", "A level's own seats and those that it has borrowed."),
	}
}

// Describe implements prometheus.Collector. Describing nothing leaves the collector unchecked.
func (l *Limiter) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (l *Limiter) Collect(out chan<- prometheus.Metric) {
	m := &l.metrics
	for _, vector := range []prometheus.Collector{m.dispatched, m.rejected, m.waiting, m.executing, m.seats, m.waits} {
		vector.Collect(out)
	}
	l.currentTable(context.Background())
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, v := range l.levels {
		out <- prometheus.MustNewConstMetric(m.nominalLimit, prometheus.GaugeValue, float64(v.nominal), v.queuing.Name)
		out <- prometheus.MustNewConstMetric(m.limit, prometheus.GaugeValue, float64(v.limit), v.queuing.Name)
	}
}

// measurement follows one limited request.
type measurement struct {
	metrics       *metrics
	schema, level string
	arrived       time.Time
}

func (m *metrics) arrive(to *route) measurement {
	return measurement{metrics: m, schema: to.schema.Name, level: to.config.Name, arrived: time.Now()}
}

func (m measurement) queued(inQueue bool) {
	if waiting := m.metrics.waiting.WithLabelValues(m.schema, m.level); inQueue {
		waiting.Inc()
	} else {
		waiting.Dec()
	}
}

func (m measurement) rejected(reason string) {
	m.metrics.rejected.WithLabelValues(m.schema, m.level, reason).Inc()
	m.metrics.waits.WithLabelValues(m.schema, m.level, "false").Observe(time.Since(m.arrived).Seconds())
}

func (m measurement) execute(seats int, work func()) {
	m.metrics.dispatched.WithLabelValues(m.schema, m.level).Inc()
	m.metrics.waits.WithLabelValues(m.schema, m.level, "true").Observe(time.Since(m.arrived).Seconds())
	executing, held := m.metrics.executing.WithLabelValues(m.schema, m.level), m.metrics.seats.WithLabelValues(m.schema, m.level)
	executing.Inc()
	defer executing.Dec()
	held.Add(float64(seats))
	defer held.Sub(float64(seats))
	work()
}
