// Package network connects a node's pods to each other, to the host and to the world. It owns one bridge and one
// nftables table, both of the node's name, a link for each pod, and the host's route to the Service range.
package network
