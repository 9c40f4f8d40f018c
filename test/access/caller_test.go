// Package access tests who is let in, and what they may do.
package access

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// caller sends raw requests.
type caller struct {
	t      testing.TB
	host   string
	client *http.Client
}

func callerOf(t testing.TB, config *rest.Config) caller {
	return caller{t, config.Host, must(rest.HTTPClientFor(config))(t)}
}

// send takes a request such as "GET /api", and headers such as "Accept: text/plain".
func (c caller) send(line, body string, headers ...string) (code int, answer string) {
	c.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(c.t.Context(), method, c.host+path, strings.NewReader(body)))(c.t)
	request.Header.Set("Content-Type", cmp.Or(map[string]string{"PATCH": "application/merge-patch+json"}[method], "application/yaml"))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response := must(c.client.Do(request))(c.t)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(c.t))
}

func (c caller) expect(code int, line, body string, headers ...string) string {
	c.t.Helper()
	got, answer := c.send(line, body, headers...)
	if got != code {
		c.t.Errorf("%s: got %d, want %d: %s", line, got, code, answer)
	}
	return answer
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %s", part, text)
		}
	}
}
