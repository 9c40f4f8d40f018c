package network

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

func loopbackRange() netip.Prefix { return netip.MustParsePrefix("127.0.0.0/8") }

// routeLoopback lets the host's connections to a frontend on loopback cross the bridge, for as long as there is one.
// It comes after the rules of guardLoopback are in force. The caller holds mu.
func (n *Network) routeLoopback() error {
	setting := "0"
	for frontend := range n.written {
		if frontend.Addr().IsLoopback() {
			setting = "1"
		}
	}
	file := sysctlDir + "ipv4/conf/" + n.name + "/route_localnet"
	value, err := os.ReadFile(file)
	if err == nil && string(value) != setting+"\n" {
		err = os.WriteFile(file, []byte(setting), 0)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // The bridge may have gone.
		return fmt.Errorf("forward host ports on loopback: %w", err)
	}
	return nil
}

// guardLoopback takes over what the kernel no longer does under route_localnet: it keeps pods from the host's loopback.
// Answers to the host pass, since they get their loopback address back only after the first of these hooks.
func (tx *transaction) guardLoopback() {
	fromPods, drop := arrivedOn(tx.table.Name), verdict(expr.VerdictDrop, "")
	arriving := tx.hook("loopback-prerouting", nftables.ChainTypeFilter, nftables.ChainHookPrerouting, nftables.ChainPriorityRaw)
	tx.rule(arriving, fromPods, inRange(destination, loopbackRange()), drop)
	tx.rule(arriving, fromPods, inRange(source, loopbackRange()), drop)
	redirected := tx.hook("loopback-input", nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityFilter)
	tx.rule(redirected, fromPods, inRange(destination, loopbackRange()), tracked(expr.CtKeySTATE, expr.CtStateBitNEW), drop)
}
