// Package keeper is the small detached process that holds the namespaces of a rootless node, so that they outlive the
// server. Its first thread is in the node's network and its others are in the host's, which lets it carry connections
// from the one loopback to the other.
//
// Like the pods' monitor it runs from an init function, and must not import net, os/exec, os/signal or path/filepath.
package keeper
