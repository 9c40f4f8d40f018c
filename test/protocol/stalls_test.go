package protocol

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

func TestABodyThatNeverComesDoesNotKeepItsConnection(t *testing.T) {
	a := start(t, cluster.Config{})
	for name, config := range map[string]*rest.Config{"administrator": a.RESTConfig(), "stranger": rest.AnonymousClientConfig(a.RESTConfig())} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn := must(tls.Dial("tcp", strings.TrimPrefix(a.URL(), "https://"), must(rest.TLSConfigFor(config))(t)))(t)
			defer conn.Close()
			must(fmt.Fprintf(conn, "POST %s?timeout=100ms HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{", configMaps))(t)
			must(0, conn.SetReadDeadline(time.Now().Add(clustertest.Patience)))(t)
			if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Error("the server still waits")
			}
		})
	}
}

func (a *api) awaitMetric(pattern string) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		if metrics := a.call(200, "GET /metrics", "").body; !regexp.MustCompile("(?m)^" + pattern + "$").Match(metrics) {
			return fmt.Errorf("no metric matches %s", pattern)
		}
		return nil
	})
}

func TestAnAnswerThatIsNeverTakenGivesBackItsSeat(t *testing.T) {
	a := start(t, cluster.Config{})
	a.call(201, "POST "+configMaps, configMap("a", "", strings.Repeat("x", 100<<10)))
	transport := &http.Transport{
		TLSClientConfig: must(rest.TLSConfigFor(a.RESTConfig()))(t), ForceAttemptHTTP2: true,
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 10},
	}
	defer transport.CloseIdleConnections()
	stalled := &api{Cluster: a.Cluster, t: t, http: &http.Client{Transport: transport}}
	response := stalled.open("GET "+configMaps+"/a?timeout=1s", "")
	a.awaitMetric(`apiserver_request_total\{code="200".*resource="configmaps".*verb="GET".*\} 1`)
	if _, err := io.ReadAll(response.Body); err == nil {
		t.Error("the answer was sent whole, so the client never stalled")
	}
}

func TestThousandsOfWatchesAllHearAndAllEnd(t *testing.T) {
	const watches, open = 2000, `apiserver_longrunning_requests\{.*resource="configmaps".*\} `
	a := start(t, cluster.Config{})
	version := a.call(200, "GET "+configMaps, "").version()
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	bodies := make([]io.Reader, watches)
	var clients errgroup.Group
	clients.SetLimit(16)
	for i := range bodies {
		request := must(http.NewRequestWithContext(ctx, http.MethodGet, a.URL()+configMaps+"?watch=1&resourceVersion="+version, nil))(t)
		clients.Go(func() error {
			response, err := a.http.Do(request)
			if err == nil {
				bodies[i] = response.Body
			}
			return err
		})
	}
	must(0, clients.Wait())(t)
	a.awaitMetric(open + fmt.Sprint(watches))
	a.call(201, "POST "+configMaps, configMap("a", "", "1"))
	for _, body := range bodies {
		answer{t: t, request: "a watch", body: must(bufio.NewReader(body).ReadBytes('\n'))(t)}.has("type", "ADDED", "object.metadata.name", "a")
	}
	hangUp()
	a.awaitMetric(open + "0")
}
