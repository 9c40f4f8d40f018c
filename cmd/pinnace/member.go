package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/heap"
	"github.com/pinnace-k8s/pinnace/internal/join"
	"github.com/pinnace-k8s/pinnace/internal/systemd"
)

// runMember runs a node that has joined, until a signal comes or the cluster removes it.
func runMember(ctx context.Context, out io.Writer, config cluster.Config, link *join.Link) (err error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if err := holdFolder(config.Dir); err != nil {
		return err
	}
	loaded := heap.Tune()
	loaded() // a node has no store to read
	defer os.Remove(config.Dir.PID())
	if config.ServiceManager, err = systemd.FromEnvironment(config.Log); err != nil {
		return err
	}
	say := func(text string) { // Once the parent has gone, nobody reads the output.
		if parentWaits || !isDetached() {
			fmt.Fprint(out, text)
		}
		config.ServiceManager.Ready()
		signalReady(out)
	}
	for {
		member, err := startMember(ctx, config, link, say)
		if member == nil {
			return err
		}
		select {
		case <-member.Moved():
			config.Log.Info("the machine's address or the cluster's settings have changed, so the node starts anew; its pods keep running")
			if err := member.Close(); err != nil {
				return err
			}
		case <-member.Removed():
			config.Log.Warn("the node was removed from the cluster, and stops; to come back, join with a new token")
			return stop(ctx, member, config, os.Interrupt)
		case received := <-signals:
			return stop(ctx, member, config, received)
		}
	}
}

// startMember waits for a server for as long as it takes. It returns nothing if a signal ends the wait.
func startMember(ctx context.Context, config cluster.Config, link *join.Link, say func(string)) (*cluster.Member, error) {
	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	err := link.Await(ctx, func(cause error) {
		say(fmt.Sprintf("Node %s is waiting for a server, and starts once one answers: %v\n", link.Node(), cause))
	})
	var member *cluster.Member
	if err == nil {
		member, err = cluster.StartMember(ctx, config, link)
	}
	if err != nil && ctx.Err() != nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	server, _ := link.Route()
	greeting := fmt.Sprintf("Pinnace has joined the cluster at %s\n  node:  %s\n  data:  %s\n", server, member.Describe(), config.Dir)
	for _, note := range member.Notes() {
		greeting += "  note:  " + note + "\n"
	}
	say(greeting + howToStop(config.Dir))
	return member, nil
}

func printMemberStatus(cmd *cobra.Command, dir datadir.Dir, pid int) error {
	link, err := join.Open(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer link.Close()
	config := link.RESTConfig()
	config.Timeout = 20 * time.Second
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return err
	}
	node, err := core.Nodes().Get(cmd.Context(), link.Node(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		return errors.New("see `kubectl describe node " + node.Name + "`")
	}
	pods, err := core.Pods("").List(cmd.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		return err
	}
	server, _ := link.Route()
	fmt.Fprintf(cmd.OutOrStdout(), "Pinnace is running: a node of the cluster at %s\n  pid:   %d\n  data:  %s\n  node:  %s\n  pods:  %s\n",
		server, pid, dir, describeNodes([]*corev1.Node{node}), describePods(pods.Items))
	return nil
}
