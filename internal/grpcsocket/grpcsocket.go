// Package grpcsocket reaches and serves gRPC on Unix sockets, whose paths may be of any length.
package grpcsocket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
)

// Dial returns a client that connects when it is first used, and again after a failure.
func Dial(path string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost", append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second},
			MinConnectTimeout: 30 * time.Second,
		}),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return shortened(path, func(short string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", short) })
		}),
	}, options...)...)
}

// Listen replaces the socket at a path. Closing the listener leaves the file.
func Listen(path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return shortened(path, func(short string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: short})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		return listener, nil
	})
}

// shortened calls use with a name for the path that fits in the 108 bytes of a socket's address.
func shortened[T any](path string, use func(short string) (T, error)) (result T, err error) {
	if len(path) < 100 {
		return use(path)
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return result, err
	}
	defer folder.Close()
	if result, err = use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(path))); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return result, err
}
