package upgrade

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
)

// A phase can be run again without harm, since a kill may come before its end is recorded.
type phase struct {
	name, does string
	readOnly   bool
	// run is nil for one of kubeadm's phases whose work is part of another here. Scripts may still name those.
	run func(u *upgrade, ctx context.Context, say func(string)) error
}

var phases = []phase{
	{name: "preflight", does: "check the cluster against the version", readOnly: true, run: (*upgrade).preflight},
	{name: "snapshot", does: "save all objects", run: (*upgrade).saveSnapshot},
	{name: "control-plane", does: "restart the servers at the version, one at a time, with their pods running", run: (*upgrade).moveServers},
	{name: "upload-config", does: "nothing to do: control-plane records the version"},
	{name: "storage", does: "rewrite the stored objects that the version changes", run: (*upgrade).migrate},
	{name: "kubelet-config", does: "wait until the nodes have followed", run: (*upgrade).awaitNodes},
	{name: "bootstrap-token", does: "nothing to do: each server's start sets up the rights of tokens"},
	{name: "addon", does: "nothing to do: DNS and Services are part of each node"},
	{name: "post-upgrade", does: "check that all servers serve the version, and close the upgrade", run: (*upgrade).finish},
}

// PhaseNames lists the phases in their order.
func PhaseNames() (names []string) {
	for _, p := range phases {
		names = append(names, p.name)
	}
	return names
}

func (u *upgrade) preflight(ctx context.Context, say func(string)) error {
	if err := u.checkObstacles(ctx); err != nil {
		return err
	}
	report, err := check.Cluster(ctx, u.server.config, u.To)
	if err != nil {
		return err
	}
	// No node is drained, so no budget stands in the way.
	report.Findings = slices.DeleteFunc(report.Findings, func(f check.Finding) bool { return f.Rule == check.BudgetBlocksDrain || f.Rule == check.NoBudget })
	if len(report.Findings)+len(report.Unchecked) > 0 {
		if err := report.WriteText(u.Out); err != nil {
			return err
		}
	}
	if report.Status() != check.StatusClear {
		return errors.New("the check has not passed: fix what it names, or accept the risk with --skip-phases preflight")
	}
	say(fmt.Sprintf("nothing stands in the way from %s to %s", u.From, u.To))
	return nil
}

// checkObstacles is for what no flag may override.
func (u *upgrade) checkObstacles(ctx context.Context) error {
	obstacles, err := u.server.obstacles(ctx, u.To)
	if err != nil || len(obstacles) == 0 {
		return err
	}
	return fmt.Errorf("cannot go from %s to %s:\n  - %s", u.From, u.To, strings.Join(obstacles, "\n  - "))
}

// obstacles asks every server, since each has flags of its own.
func (s *Server) obstacles(ctx context.Context, to string) (all []string, err error) {
	servers, err := s.Peers(ctx)
	for _, server := range servers {
		status, err := server.status(ctx, to)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(status.Obstacles, func(obstacle string) bool { return slices.Contains(all, obstacle) })...)
	}
	return all, err
}

func (u *upgrade) saveSnapshot(ctx context.Context, say func(string)) error {
	path, err := u.Snapshot(ctx, u.From, u.To)
	if err == nil {
		say("saved all objects to " + path)
	}
	return err
}

func (u *upgrade) moveServers(ctx context.Context, say func(string)) error {
	if err := u.checkObstacles(ctx); err != nil {
		return err
	}
	servers, err := u.server.Peers(ctx)
	if err != nil {
		return err
	}
	u.state.Version = u.To
	u.state.Left = append(slices.DeleteFunc(u.state.Left, func(v string) bool { return v == u.From || v == u.To }), u.From)
	if err := u.save(ctx); err != nil {
		return err
	}
	for _, server := range servers {
		status, err := server.status(ctx, "")
		if err == nil && status.Serving != u.To {
			err = server.Restart(ctx)
		}
		if err != nil {
			return err
		}
		say(fmt.Sprintf("the server at %s serves %s", server, u.To))
	}
	return nil
}

func (u *upgrade) checkServers(ctx context.Context) error {
	servers, err := u.server.Peers(ctx)
	for _, server := range servers {
		if status, err := server.status(ctx, ""); err != nil {
			return err
		} else if status.Serving != u.To {
			return fmt.Errorf("the server at %s still serves %s: run the phase control-plane first", server, status.Serving)
		}
	}
	return err
}

func (u *upgrade) migrate(ctx context.Context, say func(string)) error {
	if err := u.checkServers(ctx); err != nil {
		return err
	}
	result := u.server.api.Post().AbsPath(MigratePath).Do(ctx)
	if count, err := result.Raw(); err == nil {
		say(fmt.Sprintf("objects rewritten: %s", bytes.TrimSpace(count)))
	}
	return result.Error()
}

func (u *upgrade) awaitNodes(ctx context.Context, say func(string)) error {
	core, err := coreclient.NewForConfig(u.server.config)
	if err = errors.Join(err, u.checkServers(ctx)); err != nil {
		return err
	}
	var following, others []string
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		nodes, err := core.Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		following, others = nodesBehind(nodes.Items, u.To)
		return len(following) == 0, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("the nodes %s have not followed: see their logs, and check that their Pinnace knows %s", strings.Join(following, ", "), u.To)
	} else if err != nil {
		return err
	}
	say("the nodes that Pinnace runs are at " + u.To)
	if len(others) > 0 {
		say("these are not ready or run another kubelet, and stay as they are: " + strings.Join(others, ", "))
	}
	return nil
}

// nodesBehind tells the nodes that will come to a version by themselves from those that will not.
func nodesBehind(nodes []corev1.Node, version string) (following, others []string) {
	for _, node := range nodes {
		kubelet := node.Status.NodeInfo.KubeletVersion
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		switch {
		case strings.HasPrefix(kubelet, "v"+version+"."):
		case ready && strings.HasSuffix(kubelet, "+pinnace"):
			following = append(following, node.Name)
		default:
			others = append(others, node.Name)
		}
	}
	return following, others
}

func (u *upgrade) finish(ctx context.Context, say func(string)) error {
	if err := u.checkServers(ctx); err != nil {
		return err
	}
	u.state.Progress = nil
	say("all servers serve " + u.To)
	return nil
}
