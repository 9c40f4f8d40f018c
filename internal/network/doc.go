// Package network connects a node's pods to each other, to the host and to the world. It owns one bridge and one
// nftables table, both of the node's name, and a link for each pod.
package network
