package main

import (
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/rootless"
	"github.com/pinnace-k8s/pinnace/internal/runtime/oci"
)

// arrival is nil unless this process has gone into the namespaces of a rootless node.
var arrival *rootless.Arrival

// goRootless starts an ordinary user's server anew in the node's namespaces. It returns in a process that is already
// there, that need not go, or that cannot, and has then told the config. The caller holds the folder.
func goRootless(config *cluster.Config) error {
	if arrival != nil {
		config.Rootless = cluster.Rootless{Socket: arrival.Socket, Notes: arrival.Notes}
		return nil
	}
	if !rootless.Needed() || config.Runtime != cluster.RuntimeAuto && config.Runtime != cluster.RuntimeOCI {
		return nil
	}
	listener, err := cluster.Listen(config.Listen)
	if err != nil {
		return err
	}
	if _, err = oci.FindRunc(); err == nil {
		err = rootless.Enter(config.Dir.Node(), listener)
	}
	config.Rootless.Refusal = err
	return listener.Close()
}

// visitNode does the same for a command that works on a node's files, which have owners that only its root can act as.
func visitNode(dir datadir.Dir) error {
	if arrival != nil || !rootless.Needed() {
		return nil
	}
	return rootless.Visit(dir.Node())
}

// leaveRootless ends the node's namespaces along with the server, unless pods stay in them.
func leaveRootless(config cluster.Config) {
	if arrival == nil {
		return
	}
	if err := rootless.Release(config.Dir.Node()); err != nil {
		config.Log.Warn("the node's namespaces stay until `pinnace down`", "error", err)
	}
}
