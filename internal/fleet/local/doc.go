// Package local is the infrastructure provider whose machines are Pinnace processes on this host, each in a network
// namespace of its own. They, and the etcd of their cluster, outlive the management cluster's process.
package local
