package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/agent/probe"
)

func (s *site) target(facts podenv.Facts, m lifecycle.Member, client string) probe.Target {
	target := probe.Target{Ports: m.Ports, UserAgent: fmt.Sprintf("%s/1.%d", client, s.config.Minor)}
	if len(facts.PodIPs) > 0 {
		target.IP = facts.PodIPs[0]
	}
	return target
}

func (s *site) Probe(ctx context.Context, facts podenv.Facts, action lifecycle.Action) lifecycle.ProbeResult {
	spec := action.Probe.Of(action.Member.Container)
	timeout := time.Duration(max(spec.TimeoutSeconds, 1)) * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var err error
	switch target := s.target(facts, action.Member, "kube-probe"); {
	case spec.HTTPGet != nil:
		err = target.HTTP(ctx, spec.HTTPGet)
	case spec.TCPSocket != nil:
		err = target.TCP(ctx, spec.TCPSocket)
	case spec.GRPC != nil:
		err = target.GRPC(ctx, spec.GRPC)
	case spec.Exec != nil:
		return s.execProbe(ctx, action, spec.Exec.Command, timeout)
	}
	return lifecycle.ProbeResult{Err: err}
}

// execProbe expands only the variables whose values are written in the spec, as the kubelet does.
func (s *site) execProbe(ctx context.Context, action lifecycle.Action, words []string, timeout time.Duration) lifecycle.ProbeResult {
	literal := func(name string) (string, bool) {
		for _, variable := range slices.Backward(action.Member.Env) {
			if variable.Name == name {
				return variable.Value, true
			}
		}
		return "", false
	}
	command, err := podenv.ExpandAll(words, literal)
	if err != nil {
		return lifecycle.ProbeResult{Err: err}
	}
	result, err := s.config.Runtime.Exec(ctx, action.ContainerID, command)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return lifecycle.ProbeResult{Err: fmt.Errorf("command timed out: %q timed out after %v", strings.Join(command, " "), timeout)}
	case err == nil && result.ExitCode != 0:
		return lifecycle.ProbeResult{Err: errors.New(string(result.Output))}
	}
	return lifecycle.ProbeResult{Err: err, Void: err != nil}
}

func (s *site) Hook(ctx context.Context, facts podenv.Facts, action lifecycle.Action, handler *corev1.LifecycleHandler) error {
	subject := fmt.Sprintf("for Container %q in Pod %q failed - error", action.Member.Name, lifecycle.Describe(facts.Pod))
	switch {
	case handler.Exec != nil:
		command := handler.Exec.Command
		result, err := s.config.Runtime.Exec(ctx, action.ContainerID, command)
		if err == nil && result.ExitCode != 0 {
			err = fmt.Errorf("command '%s' exited with %d", strings.Join(command, " "), result.ExitCode)
		}
		if err != nil {
			return fmt.Errorf("Exec lifecycle hook (%v) %s: %w, message: %q", command, subject, err, result.Output)
		}
	case handler.HTTPGet != nil: // any answer will do
		if _, err := s.target(facts, action.Member, "kube-lifecycle").Get(ctx, handler.HTTPGet); err != nil {
			return fmt.Errorf("HTTP lifecycle hook (%s) %s: %w", handler.HTTPGet.Path, subject, err)
		}
	default:
		return errors.New("invalid handler: a hook must be exec, httpGet or sleep")
	}
	return nil
}
