package main

import (
	"io"
	"net"
	"net/http"
)

// serveHealth answers gRPC's health check in the background: the server as a whole is serving, and no named service
// is. The two messages are spelled out to keep gRPC's libraries out of the image.
func serveHealth(address string) error {
	const frameHeader, serving, notServing = 5, 1, 2
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := byte(serving)
		if request, _ := io.ReadAll(r.Body); len(request) > frameHeader {
			status = notServing
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		_, _ = w.Write([]byte{0, 0, 0, 0, 2, 8, status})
	})}
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	return nil
}
