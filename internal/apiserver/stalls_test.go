package apiserver

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"
)

func serveOnce(t *testing.T, http2 bool, timeout time.Duration, handler http.HandlerFunc) *http.Response {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.WriteTimeout = http2, timeout
	server.StartTLS()
	t.Cleanup(server.Close)
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func TestAWatchMayIdleButNotStall(t *testing.T) {
	const patience = 250 * time.Millisecond
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("HTTP/2 ", http2), func(t *testing.T) {
			t.Parallel()
			cutOff := make(chan struct{})
			watch := allowLongRunning(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				defer close(cutOff)
				guard := guardAgainstStalls(w, patience)
				defer guard.stop()
				guard.Flush()
				time.Sleep(5 * patience) // past the server's timeout too
				for event := make([]byte, 64<<10); ; {
					if _, err := guard.Write(event); err != nil {
						return
					}
				}
			}))
			response := serveOnce(t, http2, 4*patience, func(w http.ResponseWriter, r *http.Request) {
				watch.ServeHTTP(w, r.WithContext(request.WithRequestInfo(r.Context(), &request.RequestInfo{Verb: "watch"})))
			})
			if _, err := io.ReadFull(response.Body, make([]byte, 1)); err != nil {
				t.Fatalf("an idle watch was cut off: %v", err)
			}
			<-cutOff
		})
	}
}
