// Package loopback sends HTTP requests to a handler in the same process.
package loopback

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
)

// maxAnswerBytes bounds what a node or an aggregated server behind the handler can make this process hold.
const maxAnswerBytes = 64 << 20

var errTooLarge = fmt.Errorf("the answer is larger than %d MiB", maxAnswerBytes>>20)

// Transport calls its handler, and returns once the whole answer is written. So it suits no watch or stream.
type Transport struct{ Handler http.Handler }

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := &recorder{header: http.Header{}, code: http.StatusOK}
	if err := serve(t.Handler, answer, r.Clone(r.Context())); err != nil || answer.err != nil {
		return nil, cmp.Or(answer.err, err)
	}
	return &http.Response{StatusCode: answer.code, Header: answer.header, Body: io.NopCloser(&answer.body), Request: r}, nil
}

// serve turns the panic by which a handler breaks off its answer into an error, as a server and a client would.
func serve(handler http.Handler, w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it in the same way
			err = io.ErrUnexpectedEOF
		} else if cause != nil {
			panic(cause)
		}
	}()
	handler.ServeHTTP(w, r)
	return nil
}

type recorder struct {
	body   bytes.Buffer
	err    error
	header http.Header
	code   int
}

func (r *recorder) Write(data []byte) (int, error) {
	if r.body.Len()+len(data) > maxAnswerBytes {
		r.err = errTooLarge
		return 0, r.err
	}
	return r.body.Write(data)
}

func (r *recorder) Header() http.Header  { return r.header }
func (r *recorder) WriteHeader(code int) { r.code = code }
func (r *recorder) Flush()               {}
