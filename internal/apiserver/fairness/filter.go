package fairness

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	fairrequest "k8s.io/apiserver/pkg/util/flowcontrol/request"

	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
)

const (
	objectsPerSeat = 100
	// longestStart is how long a watch keeps its seat if its client does not take the first events.
	longestStart = time.Minute
)

// Filter limits authenticated requests. Streams, such as logs, are not limited.
func (l *Limiter) Filter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context())
		if info.Verb != "watch" && apiserver.IsLongRunning(info) {
			next.ServeHTTP(w, r)
			return
		}
		caller, _ := request.UserFrom(r.Context())
		to := l.classify(r.Context(), caller, info)
		// UIDs, because a name would tell any caller about objects that it may not read.
		w.Header().Set(flowcontrolv1.ResponseHeaderMatchedFlowSchemaUID, string(to.schema.UID))
		w.Header().Set(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID, string(to.config.UID))
		served := true
		switch {
		case to.config.Spec.Limited == nil:
			l.metrics.dispatched.WithLabelValues(to.schema.Name, to.config.Name).Inc()
			next.ServeHTTP(w, r)
		case info.Verb == "watch":
			served = l.serveWatch(to, next, w, r)
		default:
			served = l.whileSeated(to, r, func() { next.ServeHTTP(w, r) })
		}
		if !served {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		}
	})
}

// serveWatch holds a seat until the watch first flushes, which it does when it has sent what there is.
func (l *Limiter) serveWatch(to *route, next http.Handler, w http.ResponseWriter, r *http.Request) bool {
	seated, started := make(chan bool, 2), make(chan struct{})
	go func() {
		seated <- l.whileSeated(to, r, func() {
			seated <- true
			select {
			case <-started:
			case <-time.After(longestStart):
			}
		})
	}()
	if !<-seated {
		return false
	}
	release := sync.OnceFunc(func() { close(started) })
	defer release()
	response := respond.Observe(w)
	response.OnFlush = release
	next.ServeHTTP(response, r)
	return true
}

// whileSeated waits for the request's turn, and reports whether that came and work ran.
func (l *Limiter) whileSeated(to *route, r *http.Request, work func()) (ran bool) {
	info, _ := request.RequestInfoFrom(r.Context())
	caller, _ := request.UserFrom(r.Context())
	flow, hash := flowOf(to.schema, caller, info)
	seats := min(l.seatsFor(r, info), to.widest)
	queues, leave := l.enter(to.level, hash, seats)
	defer leave()
	measured := l.metrics.arrive(to)
	if queues == nil {
		measured.execute(seats, work)
		return true
	}

	waiting, cancel := context.WithTimeout(r.Context(), patience(r.Context()))
	defer cancel()
	turn, _ := queues.StartRequest(waiting, &fairrequest.WorkEstimate{InitialSeats: uint64(seats)}, hash, flow, to.schema.Name, nil, nil, measured.queued)
	switch {
	case turn != nil:
		turn.Finish(func() {
			ran = true
			measured.execute(seats, work)
		})
		if !ran {
			measured.rejected("time-out")
		}
	case to.config.Spec.Limited.LimitResponse.Queuing != nil:
		measured.rejected("queue-full")
	default:
		measured.rejected("concurrency-limit")
	}
	return ran
}

// patience is how long a request may wait in a queue: a quarter of the time that it has.
func patience(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline) / 4
	}
	return longestStart / 4
}

// seatsFor weighs a list by the objects that it may have to look at.
func (l *Limiter) seatsFor(r *http.Request, info *request.RequestInfo) int {
	if info.Name != "" || info.Verb != "list" && info.Verb != "watch" {
		return 1
	}
	query := r.URL.Query()
	if info.Verb == "watch" && query.Get("sendInitialEvents") != "true" {
		return 1
	}
	objects := l.config.Count(schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource})
	whole := query.Get("labelSelector") != "" || query.Get("fieldSelector") != "" || query.Get("resourceVersion") == "0"
	if limit, _ := strconv.Atoi(query.Get("limit")); limit > 0 && !whole {
		objects = min(objects, limit)
	}
	return max(1, (objects+objectsPerSeat-1)/objectsPerSeat)
}
