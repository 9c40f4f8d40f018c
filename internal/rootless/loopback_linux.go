package rootless

import (
	"encoding/binary"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/rootless/keeper"
)

// relayLoopback sends the node's own connections to 127.0.0.1 through the keeper, so that the server still reaches a
// webhook, a registry or an etcd that the user runs there.
func relayLoopback() error {
	const value, port, destinationOffset = unix.NFT_REG_1, unix.NFT_REG_2, 16
	localhost := []byte{127, 0, 0, 1}
	conn := new(nftables.Conn)
	table := conn.AddTable(&nftables.Table{Name: "pinnace-rootless", Family: nftables.TableFamilyIPv4})
	conn.FlushTable(table)
	chain := conn.AddChain(&nftables.Chain{
		Name: "loopback", Table: table, Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityFilter,
	})
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: value},
		&expr.Cmp{Op: expr.CmpOpEq, Register: value, Data: []byte{unix.IPPROTO_TCP}},
		&expr.Meta{Key: expr.MetaKeyMARK, Register: value},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: value, Data: binary.NativeEndian.AppendUint32(nil, keeper.RelayMark)},
		&expr.Payload{DestRegister: value, Base: expr.PayloadBaseNetworkHeader, Offset: destinationOffset, Len: 4},
		&expr.Cmp{Op: expr.CmpOpEq, Register: value, Data: localhost},
		&expr.Immediate{Register: port, Data: binary.BigEndian.AppendUint16(nil, keeper.RelayPort)},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: value, RegProtoMin: port},
	}})
	return conn.Flush()
}
