// Package upgrade moves a Pinnace cluster from one Kubernetes version to the next, in phases that can be resumed.
package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Options say which phases of an upgrade run.
type Options struct {
	// Version is where to go. Empty means that of the upgrade that is under way.
	Version string
	// Only names one phase, which then runs even if it has before. Empty means all that are not done.
	Only string
	Skip []string
	// DryRun runs the checks, and only names the other phases.
	DryRun bool
	// Snapshot saves the cluster's objects, and returns where. It is given the two versions.
	Snapshot func(ctx context.Context, from, to string) (path string, err error)
	Out      io.Writer
}

// upgrade is one run of the command. The cluster keeps the progress, so any run can go on from there.
type upgrade struct {
	Options
	*Progress
	server *Server
	state  State
}

// Apply runs an upgrade, or the rest of one.
func Apply(ctx context.Context, server *Server, options Options) error {
	if err := checkPhaseNames(append(slices.Clone(options.Skip), options.Only)); err != nil {
		return err
	}
	u, err := begin(ctx, server, options)
	if err != nil || u == nil {
		return err
	}
	for _, p := range phases {
		if err := u.runPhase(ctx, p); err != nil {
			return fmt.Errorf("phase %s: %w", p.name, err)
		}
	}
	switch {
	case u.DryRun:
		fmt.Fprintln(u.Out, "This was a dry run: nothing was changed.")
	case u.state.Progress == nil:
		fmt.Fprintf(u.Out, "The cluster is at Kubernetes %s.\n", u.state.Version)
	default:
		fmt.Fprintf(u.Out, "To run the phases that are left: pinnace upgrade apply %s\n", u.To)
	}
	return nil
}

// begin returns nil if there is nothing to do.
func begin(ctx context.Context, server *Server, options Options) (*upgrade, error) {
	status, err := server.status(ctx, "")
	if err != nil {
		return nil, err
	}
	u := &upgrade{Options: options, Progress: status.State.Progress, server: server, state: status.State}
	if options.Version == "" {
		if u.Progress == nil {
			return nil, errors.New("no upgrade is under way: name the version, which `pinnace upgrade plan` suggests")
		}
		return u, nil
	}
	target, err := release.New(release.Options{Version: options.Version})
	if err != nil {
		return nil, err
	}
	switch to := target.String(); {
	case u.Progress != nil && u.To == to:
	case u.Progress != nil && u.state.Version == u.To && to != u.From:
		return nil, fmt.Errorf("the upgrade from %s to %s is under way: finish it with `pinnace upgrade apply %[2]s`, or go back with `pinnace upgrade apply %[1]s`", u.From, u.To)
	case u.state.Version == to:
		fmt.Fprintf(options.Out, "The cluster is already at Kubernetes %s.\n", to)
		if u.state.Progress = nil; u.Progress != nil && !options.DryRun { // one that had not changed the version is dropped
			return nil, u.save(ctx)
		}
		return nil, nil
	default:
		u.Progress = &Progress{From: u.state.Version, To: to}
		u.state.Progress = u.Progress
	}
	return u, nil
}

func (u *upgrade) runPhase(ctx context.Context, p phase) error {
	say := func(text string) { fmt.Fprintf(u.Out, "[%s] %s\n", p.name, text) }
	switch {
	case u.Only != "" && u.Only != p.name:
	case slices.Contains(u.Skip, p.name):
		say("skipped")
	case p.run == nil:
		if u.Only != "" {
			say(p.does)
		}
	case u.Only == "" && slices.Contains(u.Done, p.name):
		say("done before")
	case u.DryRun && !p.readOnly:
		say("would " + p.does)
	default:
		say("about to " + p.does)
		if err := p.run(u, ctx, say); err != nil || u.DryRun {
			return err
		}
		if !slices.Contains(u.Done, p.name) {
			u.Done = append(u.Done, p.name)
		}
		return u.save(ctx)
	}
	return nil
}

func (u *upgrade) save(ctx context.Context) error {
	body, err := json.Marshal(u.state)
	if err != nil {
		return err
	}
	return u.server.api.Put().AbsPath(StatePath).Body(body).Do(ctx).Error()
}

func checkPhaseNames(names []string) error {
	for _, name := range names {
		if name != "" && !slices.Contains(PhaseNames(), name) {
			return fmt.Errorf("there is no phase %q: choose from %s", name, strings.Join(PhaseNames(), ", "))
		}
	}
	return nil
}
