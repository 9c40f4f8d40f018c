package cri

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/pinnace-k8s/pinnace/internal/grpcsocket"
)

const (
	// criNamespace is where containerd's own API finds what was made through CRI.
	criNamespace = "k8s.io"
	// callTimeout bounds the calls that wait for neither a container nor a registry.
	callTimeout = 2 * time.Minute
	// maxAnswerBytes leaves room for the most output that containerd keeps of a command, on both streams.
	maxAnswerBytes = 40 << 20
)

// A Client is a connection to containerd. By itself it serves for images.
type Client struct {
	endpoint string
	conn     *grpc.ClientConn
	pods     criv1.RuntimeServiceClient
	images   criv1.ImageServiceClient
	version  *criv1.VersionResponse
	// pulled has a key for each pull of this process, as containerd does not say where an image came from.
	pulled sync.Map
}

// Connect fails at once if nothing answers. Later the connection is made again whenever it breaks.
func Connect(ctx context.Context, endpoint string) (*Client, error) {
	socket := strings.TrimPrefix(endpoint, "unix://")
	if !filepath.IsAbs(socket) {
		return nil, fmt.Errorf("--container-runtime-endpoint %s is not a socket's absolute path: give one such as %s", endpoint, DefaultEndpoint)
	}
	c := &Client{endpoint: "unix://" + socket}
	var err error
	c.conn, err = grpcsocket.Dial(socket, grpc.WithUnaryInterceptor(c.call), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes)))
	if err != nil {
		return nil, err
	}
	c.pods, c.images = criv1.NewRuntimeServiceClient(c.conn), criv1.NewImageServiceClient(c.conn)
	if c.version, err = c.pods.Version(ctx, &criv1.VersionRequest{}); err == nil {
		return c, nil
	}
	c.Close()
	if status.Code(err) == codes.Unimplemented {
		return nil, fmt.Errorf("%s does not serve CRI v1: use containerd 1.6 or later, and take \"cri\" out of disabled_plugins in its config.toml", c.endpoint)
	}
	return nil, fmt.Errorf("%w; start containerd, run Pinnace as root, or give another --container-runtime-endpoint", err)
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// call gives each request a deadline, and each error plain words.
func (c *Client) call(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	switch method {
	case criv1.ImageService_PullImage_FullMethodName, criv1.RuntimeService_ExecSync_FullMethodName, criv1.RuntimeService_StopContainer_FullMethodName:
	default:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	err := invoke(ctx, method, request, reply, conn, options...)
	if err == nil {
		return nil
	}
	failure := callError{status.Convert(err)}
	if failure.status.Code() == codes.Unavailable {
		return fmt.Errorf("containerd does not answer at %s: %w", c.endpoint, failure)
	}
	return failure
}

// A callError reads as containerd's message alone.
type callError struct{ status *status.Status }

func (e callError) Error() string              { return e.status.Message() }
func (e callError) GRPCStatus() *status.Status { return e.status }

func isNotFound(err error) bool { return status.Code(err) == codes.NotFound }

func ignoreNotFound(err error) error {
	if isNotFound(err) {
		return nil
	}
	return err
}

// native prepares a context for containerd's own API.
func native(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "containerd-namespace", criNamespace)
}

// await asks until done says yes or fails. It is for CRI's view to catch up with what containerd has announced, of
// which nothing sends word.
func await(ctx context.Context, done func() (bool, error)) error {
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
