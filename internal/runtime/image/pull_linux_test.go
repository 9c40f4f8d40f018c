package image

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	goruntime "runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// onBlobs hands the downloads of blobs to serve.
func onBlobs(serve func(w http.ResponseWriter, r *http.Request, registry http.Handler)) func(http.Handler) http.Handler {
	return func(registry http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/") {
				serve(w, r, registry)
			} else {
				registry.ServeHTTP(w, r)
			}
		})
	}
}

func TestPullChoosesThePlatform(t *testing.T) {
	s, repository := newStore(t), runtimetest.Registry(t)+"/team/app"
	index := multiPlatform(t, "mips", goruntime.GOARCH)
	runtimetest.Push(t, repository, index)
	var done, total int64
	image, err := s.Pull(t.Context(), repository, runtime.PullOptions{Progress: func(d, n int64) { done, total = d, n }})
	must(t, err)
	digest, err := index.Digest()
	must(t, err)
	if want := repository + "@" + digest.String(); image.Ref() != want || done != total || done != image.SizeBytes || done == 0 {
		t.Errorf("got %s with %d of %d bytes; want %s with %d", image.Ref(), done, total, want, image.SizeBytes)
	}
	wantContent(t, s, repository+":latest", goruntime.GOARCH)
	wantContent(t, s, image.Ref(), goruntime.GOARCH)

	must(t, s.Remove(repository))
	_, err = s.Pull(t.Context(), image.Ref(), runtime.PullOptions{})
	must(t, err)
	wantContent(t, s, image.Ref(), goruntime.GOARCH)

	runtimetest.Push(t, repository+":foreign", multiPlatform(t, "mips"))
	_, err = s.Pull(t.Context(), repository+":foreign", runtime.PullOptions{})
	wantError(t, err, "no match for platform")
	_, err = s.Pull(t.Context(), repository+":absent", runtime.PullOptions{})
	wantError(t, err, "MANIFEST_UNKNOWN")
}

func TestPullFetchesOnlyNewLayers(t *testing.T) {
	var downloads atomic.Int32
	s, repository := newStore(t), runtimetest.Registry(t, onBlobs(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		downloads.Add(1)
		registry.ServeHTTP(w, r)
	}))+"/app"
	must(t, load(s, runtimetest.Archive(t, imageOf(t, "a", "b"), "base")))
	runtimetest.Push(t, repository, imageOf(t, "a", "b", "c"))
	_, err := s.Pull(t.Context(), repository, runtime.PullOptions{})
	must(t, err)
	wantContent(t, s, repository, "c")
	if n := downloads.Load(); n != 2 {
		t.Errorf("%d downloads, want the configuration and one layer", n)
	}
}

func TestPullTriesEachCredential(t *testing.T) {
	s, repository := newStore(t), runtimetest.Registry(t, func(registry http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password != "right" {
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			registry.ServeHTTP(w, r)
		})
	})+"/app"
	runtimetest.Push(t, repository, imageOf(t, "private"), remote.WithAuth(&authn.Basic{Username: "u", Password: "right"}))
	credentials := []runtime.Credential{{Username: "u", Password: "wrong"}, {Username: "u", Password: "right"}}
	for n := range 2 {
		_, err := s.Pull(t.Context(), repository, runtime.PullOptions{Credentials: credentials[:n]})
		wantError(t, err, "401 Unauthorized")
	}
	_, err := s.Pull(t.Context(), repository, runtime.PullOptions{Credentials: credentials})
	must(t, err)
	wantContent(t, s, repository, "private")
}

func TestFailedPullsLeaveNothing(t *testing.T) {
	s, repository := newStore(t), runtimetest.Registry(t, onBlobs(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		blob := httptest.NewRecorder()
		registry.ServeHTTP(blob, r)
		_, _ = w.Write(bytes.Replace(blob.Body.Bytes(), []byte("precious"), []byte("tampered"), 1))
	}))+"/app"
	runtimetest.Push(t, repository, imageOf(t, "fine", "precious"))
	_, err := s.Pull(t.Context(), repository, runtime.PullOptions{})
	wantError(t, err, "checksum")

	runtimetest.Push(t, repository, imageOf(t, "fine"))
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := s.Pull(ctx, repository, runtime.PullOptions{Progress: func(int64, int64) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
	wantCounts(t, s, 0, 0)
}

type recordingTransport []string

func (t *recordingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	*t = append(*t, r.URL.String())
	return nil, errors.New("nothing is sent")
}

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	var sent recordingTransport
	for _, url := range []string{"http://192.168.1.1/", "http://registry.local/", "http://localhost:1/", "http://[::1]:1/", "https://registry.local/"} {
		_, _ = transport{other: &sent}.RoundTrip(httptest.NewRequest(http.MethodGet, url, nil))
	}
	if got, want := strings.Join(sent, " "), "http://localhost:1/ http://[::1]:1/ https://registry.local/"; got != want {
		t.Errorf("let through %s, want %s", got, want)
	}
}
