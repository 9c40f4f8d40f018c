package network

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// WatchTables implements Forwarder.
func (n *Network) WatchTables(ctx context.Context, deleted func()) error {
	return watch(ctx, unix.NETLINK_NETFILTER, 1<<(unix.NFNLGRP_NFTABLES-1), deleted, deletesTable)
}

// watch reports the kernel's announcements that matter, and any that were missed.
func watch(ctx context.Context, family int, groups uint32, report func(), matters func(netlink.Message) bool) error {
	conn, err := netlink.Dial(family, &netlink.Config{Groups: groups})
	if err != nil {
		return fmt.Errorf("watch the host's network: %w", err)
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	go func() {
		for {
			messages, err := conn.Receive()
			missed := errors.Is(err, unix.ENOBUFS)
			if err != nil && !missed {
				return
			}
			if missed || slices.ContainsFunc(messages, matters) {
				report()
			}
		}
	}()
	return nil
}

func deletesTable(message netlink.Message) bool {
	return message.Header.Type == unix.NFNL_SUBSYS_NFTABLES<<8|unix.NFT_MSG_DELTABLE
}
