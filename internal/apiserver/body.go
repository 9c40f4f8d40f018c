package apiserver

import (
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// compressionThreshold is the size from which Kubernetes compresses an answer.
const compressionThreshold = 128 << 10

// body writes an answer of unknown length in large pieces, compressed if it turns out to be long.
type body struct {
	w          http.ResponseWriter
	code       int
	mayZip     bool
	buffer     []byte
	out        io.Writer // nil until the header is sent
	compressor *gzip.Writer
}

func (c *call) newBody(code int) *body {
	c.w.Header().Set("Content-Type", c.format.mediaType)
	mayZip := c.Release.Enabled("APIResponseCompression") && strings.Contains(c.r.Header.Get("Accept-Encoding"), "gzip")
	return &body{w: c.w, code: code, mayZip: mayZip}
}

func (b *body) Write(data []byte) (int, error) {
	if b.buffer = append(b.buffer, data...); len(b.buffer) <= compressionThreshold {
		return len(data), nil
	}
	// A client that stops reading must not keep a whole list alive.
	_ = http.NewResponseController(b.w).SetWriteDeadline(time.Now().Add(requestTimeout))
	return len(data), b.flush(b.mayZip)
}

func (b *body) flush(zip bool) error {
	if b.out == nil {
		b.out = b.w
		if zip {
			b.w.Header().Set("Content-Encoding", "gzip")
			b.w.Header().Add("Vary", "Accept-Encoding")
			b.compressor, _ = gzip.NewWriterLevel(b.w, gzip.BestSpeed) // the level is valid
			b.out = b.compressor
		}
		b.w.WriteHeader(b.code)
	}
	_, err := b.out.Write(b.buffer)
	b.buffer = b.buffer[:0]
	return err
}

// finish reports no error, since that would mean that the client has gone.
func (b *body) finish() {
	if b.flush(false) == nil && b.compressor != nil {
		_ = b.compressor.Close()
	}
}
