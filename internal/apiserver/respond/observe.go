package respond

import (
	"bufio"
	"net"
	"net/http"
)

// Observed notes an answer's code and size.
type Observed struct {
	http.ResponseWriter
	Code, Bytes int
	// OnFlush, if set, is called whenever the answer is flushed or its connection is taken over.
	OnFlush func()
}

// Observe wraps a writer.
func Observe(w http.ResponseWriter) *Observed {
	return &Observed{ResponseWriter: w, Code: http.StatusOK}
}

func (o *Observed) WriteHeader(code int) {
	o.Code = code
	o.ResponseWriter.WriteHeader(code)
}

func (o *Observed) Write(data []byte) (int, error) {
	o.Bytes += len(data)
	return o.ResponseWriter.Write(data)
}

func (o *Observed) Unwrap() http.ResponseWriter { return o.ResponseWriter }

// Flush and Hijack also serve the libraries that do not use Unwrap.
func (o *Observed) Flush() { _ = o.FlushError() }

func (o *Observed) FlushError() error {
	o.flushing()
	return http.NewResponseController(o.ResponseWriter).Flush()
}

func (o *Observed) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	o.Code = http.StatusSwitchingProtocols
	o.flushing()
	return http.NewResponseController(o.ResponseWriter).Hijack()
}

func (o *Observed) flushing() {
	if o.OnFlush != nil {
		o.OnFlush()
	}
}
