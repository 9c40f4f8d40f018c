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
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{Groups: 1 << (unix.NFNLGRP_NFTABLES - 1)})
	if err != nil {
		return fmt.Errorf("watch nftables: %w", err)
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	go func() {
		for {
			messages, err := conn.Receive()
			missed := errors.Is(err, unix.ENOBUFS)
			if err != nil && !missed {
				return
			}
			if missed || slices.ContainsFunc(messages, deletesTable) {
				deleted()
			}
		}
	}()
	return nil
}

func deletesTable(message netlink.Message) bool {
	return message.Header.Type == unix.NFNL_SUBSYS_NFTABLES<<8|unix.NFT_MSG_DELTABLE
}
