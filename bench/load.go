package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	connections  = 32
	createdPods  = 10000
	lists        = 5
	watchers     = 500
	watchUpdates = 400
	podsPath     = "/api/v1/namespaces/default/pods"
	mapsPath     = "/api/v1/namespaces/default/configmaps"
)

var (
	createRate = figure{name: fmt.Sprintf("Pod creates, %d clients, %d pods", connections, createdPods), format: "%.0f/s", higherIsBetter: true}
	listTime   = figure{name: "List of those pods", format: "%.3f s"}
	peakMemory = figure{name: "Peak memory in that run", format: "%.0f MB"}
	watchRate  = figure{name: fmt.Sprintf("Watch events, %d watchers of one object", watchers), format: "%.0f/s", higherIsBetter: true}
)

// connection sends JSON and does not decode the answers, which would take the cores from the subject.
type connection struct {
	client *http.Client
	host   string
}

func connect(config *rest.Config) (all []connection, err error) {
	for range connections {
		own := rest.CopyConfig(config)
		own.Dial = (&net.Dialer{}).DialContext // keeps client-go from sharing a transport
		client, err := rest.HTTPClientFor(own)
		if err != nil {
			return nil, err
		}
		all = append(all, connection{client, config.Host})
	}
	return all, nil
}

func (c connection) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		status, _ := io.ReadAll(response.Body) // as much as there is
		return nil, fmt.Errorf("%s %s: %s", method, path, status)
	}
	return response.Body, nil
}

func (c connection) call(ctx context.Context, method, path string, body []byte) error {
	answer, err := c.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, answer)
	return errors.Join(err, answer.Close())
}

// measurePods gives the pods a scheduler that does not exist, so that only the creates are timed.
func measurePods(ctx context.Context, start starter, results *samples) error {
	return afresh(ctx, start, runLimit, func(ctx context.Context, l *launch) error {
		template := podTemplate("created")
		template.Name, template.Spec.SchedulerName = "NAME", "none"
		pod, err1 := json.Marshal(corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: template.ObjectMeta, Spec: template.Spec})
		all, err2 := connect(l.config)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		time.Sleep(settlingTime)

		var next atomic.Int64
		writers, began := errgroup.Group{}, time.Now()
		for _, c := range all {
			writers.Go(func() (err error) {
				for i := next.Add(1); i <= createdPods && err == nil; i = next.Add(1) {
					err = c.call(ctx, http.MethodPost, podsPath, bytes.Replace(pod, []byte("NAME"), fmt.Append(nil, "pod-", i), 1))
				}
				return err
			})
		}
		if err := writers.Wait(); err != nil {
			return err
		}
		results.add(createRate, createdPods/time.Since(began).Seconds())

		var times samples
		for range lists {
			began := time.Now()
			if err := all[0].call(ctx, http.MethodGet, podsPath, nil); err != nil {
				return err
			}
			times.add(listTime, time.Since(began).Seconds())
		}
		results.add(listTime, times.median(listTime))
		peak, err := l.peakMegabytes()
		results.add(peakMemory, peak)
		return err
	})
}

func measureWatches(ctx context.Context, start starter, results *samples) error {
	return afresh(ctx, start, runLimit, func(ctx context.Context, l *launch) error {
		content := func(i int) []byte {
			return fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"watched"},"data":{"count":"%d"}}`, i)
		}
		all, err := connect(l.config)
		if err != nil {
			return err
		}
		time.Sleep(settlingTime)
		if err := all[0].call(ctx, http.MethodPost, mapsPath, content(0)); err != nil {
			return err
		}
		var readers errgroup.Group
		for i := range watchers {
			stream, err := all[i%len(all)].open(ctx, http.MethodGet, mapsPath+"?watch=1&fieldSelector=metadata.name%3Dwatched", nil)
			if err != nil {
				return err
			}
			defer stream.Close()
			lines := bufio.NewReader(stream)
			if err := readEvents(lines, "ADDED", 1); err != nil {
				return err
			}
			readers.Go(func() error { return readEvents(lines, "MODIFIED", watchUpdates) })
		}
		began := time.Now()
		for i := range watchUpdates {
			if err := all[0].call(ctx, http.MethodPut, mapsPath+"/watched", content(i+1)); err != nil {
				return err
			}
		}
		err = readers.Wait()
		results.add(watchRate, watchers*watchUpdates/time.Since(began).Seconds())
		return err
	})
}

func readEvents(lines *bufio.Reader, eventType string, count int) error {
	opening := []byte(`{"type":"` + eventType + `"`)
	for range count {
		if line, err := lines.ReadSlice('\n'); err != nil || !bytes.HasPrefix(line, opening) {
			return errors.Join(fmt.Errorf("a watch gave %q for an event of type %s", line, eventType), err)
		}
	}
	return nil
}
