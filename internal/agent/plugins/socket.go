package plugins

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

// Dial returns a client of the gRPC server on a Unix socket, whose path may be of any length. It connects when it is
// first used, and again after a failure.
func Dial(path string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, MaxDelay: 5 * time.Second},
			MinConnectTimeout: callTimeout,
		}),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return shortened(path, func(short string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", short) })
		}))
}

// Listen replaces the Unix socket at a path of any length. Closing the listener leaves the file.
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
