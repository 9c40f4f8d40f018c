package stream

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/streaming/pkg/httpstream/wsstream"
	"k8s.io/utils/exec"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	// stallProbePeriod is how often a client is checked for while its input is not being read.
	stallProbePeriod = 2 * time.Second
	killedCode       = 137
)

// A Command is a process that a client talks to. Its context ends when the client goes.
type Command func(ctx context.Context, streams runtime.Streams) (exitCode int, err error)

// Serve upgrades a request of the kubelet's exec or attach route. It returns an error only if it has sent nothing.
func (c Command) Serve(w http.ResponseWriter, r *http.Request) error {
	options, err := remotecommand.NewOptions(r)
	if err != nil {
		return err
	}
	w, r, done := watch(w, r)
	defer done()
	e := executor{c, options}
	if wsstream.IsWebSocketRequestWithStreamCloseProtocol(r) {
		e.serveV5(w, r)
	} else { // Attaching differs from this only in the words of an error.
		remotecommand.ServeExec(w, r, e, "", "", "", nil, options, idleTimeout, creationTimeout, remotecommand.SupportedStreamingProtocols)
	}
	return nil
}

// An executor is a remotecommand.Executor for one request.
type executor struct {
	run     Command
	options *remotecommand.Options
}

func (e executor) ExecInContainer(ctx context.Context, _, _, _ string, _ []string, stdin io.Reader, stdout, stderr io.WriteCloser, tty bool, resize <-chan remotecommand.TerminalSize, _ time.Duration) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !e.options.Stdin {
		stdin = nil // Over WebSocket it would be a stream that is at its end, which detaches.
	}
	streams := runtime.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr, TTY: tty, Resize: latestSizes(resize)}
	output := stdout
	if !e.options.Stdout {
		output = stderr
	}
	if stdin != nil && output != nil {
		streams.Stdin = probeWhenStalled(ctx, stdin, output)
	}
	code, err := e.run(ctx, streams)
	switch {
	case ctx.Err() != nil: // Nobody is left to tell, but success must not be claimed.
		return exec.CodeExitError{Err: ctx.Err(), Code: killedCode}
	case err == nil && code != 0:
		return exec.CodeExitError{Err: fmt.Errorf("exit code %d", code), Code: code}
	}
	return err
}

// latestSizes never holds up the sender, and keeps only the newest size that was not yet taken.
func latestSizes(sizes <-chan remotecommand.TerminalSize) <-chan runtime.TerminalSize {
	if sizes == nil {
		return nil
	}
	latest := make(chan runtime.TerminalSize, 1)
	go func() {
		defer close(latest)
		for size := range sizes {
			select {
			case <-latest:
			default:
			}
			latest <- runtime.TerminalSize(size)
		}
	}()
	return latest
}

// probeWhenStalled sends empty messages while a process leaves its input unread. The end of the connection is then
// queued behind that input, so only a write can find that the client has gone.
func probeWhenStalled(ctx context.Context, input io.Reader, output io.Writer) io.Reader {
	p := &probedInput{input, time.NewTicker(stallProbePeriod)}
	go func() {
		defer p.stalled.Stop()
		for {
			select {
			case <-p.stalled.C:
				_, _ = output.Write(nil)
			case <-ctx.Done():
				_, _ = io.Copy(io.Discard, input) // The connection's reader may be waiting to hand over more.
				return
			}
		}
	}()
	return p
}

type probedInput struct {
	input   io.Reader
	stalled *time.Ticker
}

func (p *probedInput) Read(data []byte) (int, error) {
	p.stalled.Stop()
	n, err := p.input.Read(data)
	if err == nil {
		p.stalled.Reset(stallProbePeriod)
	}
	return n, err
}
