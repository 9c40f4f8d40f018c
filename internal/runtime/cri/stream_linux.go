package cri

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	goruntime "runtime"
	"strconv"
	"syscall"

	"github.com/vishvananda/netns"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// ExecStreaming cannot kill the command when ctx ends, as CRI has no call for that. Its files are closed.
func (n *node) ExecStreaming(ctx context.Context, id string, command []string, streams runtime.Streams) (int, error) {
	if _, err := n.container(id); err != nil {
		return 0, err
	}
	options := optionsOf(streams)
	answer, err := n.pods.Exec(ctx, &criv1.ExecRequest{
		ContainerId: id, Cmd: command, Tty: options.Tty, Stdin: options.Stdin != nil, Stdout: options.Stdout != nil, Stderr: options.Stderr != nil,
	})
	if err == nil {
		err = relay(ctx, answer.Url, options)
	}
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return exit.Code, nil
	}
	return 0, err
}

func (n *node) Attach(ctx context.Context, id string, streams runtime.Streams) error {
	if _, err := n.container(id); err != nil {
		return err
	}
	options := optionsOf(streams)
	answer, err := n.pods.Attach(ctx, &criv1.AttachRequest{
		ContainerId: id, Tty: options.Tty, Stdin: options.Stdin != nil, Stdout: options.Stdout != nil, Stderr: options.Stderr != nil,
	})
	if err != nil {
		return err
	}
	return relay(ctx, answer.Url, options)
}

func optionsOf(streams runtime.Streams) remotecommand.StreamOptions {
	options := remotecommand.StreamOptions{Stdin: streams.Stdin, Stdout: streams.Stdout, Tty: streams.TTY}
	if !streams.TTY {
		options.Stderr = streams.Stderr
	} else if streams.Resize != nil {
		options.TerminalSizeQueue = sizeQueue(streams.Resize)
	}
	return options
}

type sizeQueue <-chan runtime.TerminalSize

func (q sizeQueue) Next() *remotecommand.TerminalSize {
	if size, ok := <-q; ok {
		return (*remotecommand.TerminalSize)(&size)
	}
	return nil
}

// relay copies between a user and containerd's streaming server.
func relay(ctx context.Context, address string, options remotecommand.StreamOptions) error {
	target, err := url.Parse(address)
	if err != nil {
		return err
	}
	direct := func(*http.Request) (*url.URL, error) { return nil, nil }
	executor, err := remotecommand.NewSPDYExecutor(&rest.Config{Proxy: direct}, http.MethodPost, target)
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, options)
}

// Dial enters the pod's network namespace, as containerd's own forwarding does, and so spares the traffic a detour.
func (n *node) Dial(ctx context.Context, sandboxID string, port uint16) (*net.TCPConn, error) {
	if _, err := n.sandbox(sandboxID); err != nil {
		return nil, err
	}
	pid, err := n.firstProcess(ctx, sandboxID)
	if err != nil {
		return nil, err
	}
	var conn net.Conn
	err = inNetworkOf(pid, func() (err error) {
		if conn, err = new(net.Dialer).DialContext(ctx, "tcp4", "127.0.0.1:"+strconv.Itoa(int(port))); err != nil {
			conn, _ = new(net.Dialer).DialContext(ctx, "tcp6", "[::1]:"+strconv.Itoa(int(port)))
		}
		return err
	})
	if conn != nil {
		return conn.(*net.TCPConn), nil
	}
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		err = cause
	}
	return nil, fmt.Errorf("failed to connect to localhost:%d inside the pod: %w", port, err)
}

// inNetworkOf calls work on a thread in a process's network namespace. A thread that cannot return is not reused.
func inNetworkOf(pid int, work func() error) error {
	target, err := netns.GetFromPid(pid)
	if err != nil {
		return err
	}
	defer target.Close()
	outcome := make(chan error)
	go func() {
		goruntime.LockOSThread()
		home, err := netns.Get()
		if err == nil {
			defer home.Close()
			err = netns.Set(target)
		}
		if err == nil {
			err = work()
		}
		if netns.Set(home) == nil {
			goruntime.UnlockOSThread()
		}
		outcome <- err
	}()
	return <-outcome
}
