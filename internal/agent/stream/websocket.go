package stream

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/streaming/pkg/httpstream/wsstream"
	"k8s.io/utils/exec"
)

// serveV5 speaks the WebSocket protocol in which a client can close its input. The libraries serve it only as a proxy
// to another server.
func (e executor) serveV5(w http.ResponseWriter, r *http.Request) {
	options := e.options
	kinds := []wsstream.ChannelType{remotecommand.StreamErr: wsstream.WriteChannel, remotecommand.StreamResize: wsstream.ReadChannel}
	first := remotecommand.StreamErr
	if options.Stdin {
		kinds[remotecommand.StreamStdIn] = wsstream.ReadChannel
	}
	if options.Stderr {
		kinds[remotecommand.StreamStdErr], first = wsstream.WriteChannel, remotecommand.StreamStdErr
	}
	if options.Stdout {
		kinds[remotecommand.StreamStdOut], first = wsstream.WriteChannel, remotecommand.StreamStdOut
	}
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{remotecommand.StreamProtocolV5Name: {Binary: true, Channels: kinds}})
	conn.SetIdleTimeout(idleTimeout)
	_, channels, err := conn.Open(w, r)
	if err != nil {
		return // The handshake has answered.
	}
	defer conn.Close()
	_, _ = channels[first].Write(nil) // Clients take an empty message as the sign that the connection stands.
	stdin, stdout, stderr := channels[remotecommand.StreamStdIn], channels[remotecommand.StreamStdOut], channels[remotecommand.StreamStdErr]
	sizes := decodeSizes(channels[remotecommand.StreamResize])
	err = e.ExecInContainer(r.Context(), "", "", "", nil, stdin, stdout, stderr, options.TTY, sizes, 0)
	_ = json.NewEncoder(channels[remotecommand.StreamErr]).Encode(outcome(err)) // The client may have gone.
}

func decodeSizes(channel io.Reader) <-chan remotecommand.TerminalSize {
	sizes := make(chan remotecommand.TerminalSize)
	go func() {
		defer close(sizes)
		var size remotecommand.TerminalSize
		for decoder := json.NewDecoder(channel); decoder.Decode(&size) == nil; {
			sizes <- size
		}
		_, _ = io.Copy(io.Discard, channel)
	}()
	return sizes
}

func outcome(err error) metav1.Status {
	if err == nil {
		return metav1.Status{Status: metav1.StatusSuccess}
	}
	exit, exited := errors.AsType[exec.CodeExitError](err)
	if !exited {
		return apierrors.NewInternalError(err).Status()
	}
	return metav1.Status{
		Status: metav1.StatusFailure, Reason: remotecommand.NonZeroExitCodeReason, Message: "command terminated with non-zero exit code: " + exit.Error(),
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: remotecommand.ExitCodeCauseType, Message: strconv.Itoa(exit.Code)}}},
	}
}
