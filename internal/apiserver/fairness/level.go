package fairness

import (
	"math"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apiserver/pkg/util/flowcontrol/fairqueuing"
	"k8s.io/apiserver/pkg/util/flowcontrol/fairqueuing/eventclock"
	"k8s.io/apiserver/pkg/util/flowcontrol/fairqueuing/queueset"
	fairmetrics "k8s.io/apiserver/pkg/util/flowcontrol/metrics"
	"k8s.io/utils/ptr"
)

// widestRequest is the most seats that one request takes.
const widestRequest = 10

// level is the running state of a priority level. It outlives changes to its object, and so do the requests in its
// queues. Limiter.mu guards it.
type level struct {
	share
	limit     int
	queuing   fairqueuing.QueuingConfig
	queues    fairqueuing.QueueSet // nil until the first request
	flows     map[uint64]int       // how many requests each flow has, running or waiting
	inReserve int                  // the seats of the reserve that are taken
}

func sharesOf(config *flowcontrolv1.PriorityLevelConfiguration) (shares, lendablePercent int32) {
	if limited := config.Spec.Limited; limited != nil {
		return *limited.NominalConcurrencyShares, *limited.LendablePercent
	}
	exempt := ptr.Deref(config.Spec.Exempt, flowcontrolv1.ExemptPriorityLevelConfiguration{})
	return ptr.Deref(exempt.NominalConcurrencyShares, 0), ptr.Deref(exempt.LendablePercent, 0)
}

// configure takes effect at the next setLimit.
func (l *level) configure(config *flowcontrolv1.PriorityLevelConfiguration, seats, allShares int) {
	shares, lendablePercent := sharesOf(config)
	l.nominal = int(math.Ceil(float64(seats) * float64(shares) / float64(allShares)))
	l.lendable, l.borrowable = percentOf(l.nominal, lendablePercent), seats
	l.limit, l.queuing = -1, fairqueuing.QueuingConfig{Name: config.Name}
	limited := config.Spec.Limited
	if limited == nil {
		return
	}
	if limited.BorrowingLimitPercent != nil {
		l.borrowable = percentOf(l.nominal, *limited.BorrowingLimitPercent)
	}
	if q := limited.LimitResponse.Queuing; q != nil {
		l.queuing.DesiredNumQueues, l.queuing.HandSize, l.queuing.QueueLengthLimit = int(q.Queues), int(q.HandSize), int(q.QueueLengthLimit)
	}
}

// widest keeps one flow, which has a hand of queues, from filling the level with a request in each.
func (l *level) widest() int {
	return max(1, min(widestRequest, int(math.Ceil(0.15*float64(l.nominal))), l.nominal/max(1, l.queuing.HandSize)))
}

// reserve is the part of the borrowed seats that is kept from the queues, for flows that have no other request.
// Queues alone would make such a flow wait until one of a flood's slow requests ends.
func (l *level) reserve() int {
	if l.queuing.DesiredNumQueues == 0 {
		return 0
	}
	return (l.limit - l.nominal + 4) / 8
}

func (l *level) setLimit(limit int) {
	if limit == l.limit {
		return
	}
	if l.limit = limit; l.queues != nil {
		change, _ := l.queues.BeginConfigChange(l.queuing) // the API has validated it
		change.Complete(l.dispatching())
	}
}

func (l *level) queueSet() fairqueuing.QueueSet {
	if l.queues == nil {
		pair := fairmetrics.RatioedGaugePair{RequestsWaiting: noGauge{}, RequestsExecuting: noGauge{}}
		set, _ := queueset.NewQueueSetFactory(eventclock.Real{}).BeginConstruction(l.queuing, pair, noGauge{}, noGauge{}) // the API has validated it
		l.queues = set.Complete(l.dispatching())
	}
	return l.queues
}

func (l *level) dispatching() fairqueuing.DispatchingConfig {
	return fairqueuing.DispatchingConfig{ConcurrencyLimit: l.limit - l.reserve(), ConcurrencyDenominator: max(1, l.limit)}
}

// noGauge stands in for the library's gauges, which belong to the process and not to a cluster.
type noGauge struct{}

func (noGauge) Set(float64)            {}
func (noGauge) Inc()                   {}
func (noGauge) Dec()                   {}
func (noGauge) Add(float64)            {}
func (noGauge) SetToCurrentTime()      {}
func (noGauge) SetDenominator(float64) {}
