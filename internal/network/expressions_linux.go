package network

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// A clause is a part of an nftables rule.
type clause = []expr.Any

const (
	// Offsets in the IPv4 header.
	source, destination = 12, 16

	// The parts of a set's key go in consecutive registers of four bytes.
	first, second, third = unix.NFT_REG_1, unix.NFT_REG32_01, unix.NFT_REG32_02

	statusDNAT = 1 << 5 // IPS_DST_NAT
)

func loadAddress(offset, register uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4}
}

// loadPort loads the destination port, which TCP, UDP and SCTP have in the same place.
func loadPort(register uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2}
}

func multicastAndBroadcast() netip.Prefix { return netip.MustParsePrefix("224.0.0.0/3") }

func mask(bits []byte) expr.Any {
	return &expr.Bitwise{SourceRegister: first, DestRegister: first, Len: 4, Mask: bits, Xor: make([]byte, 4)}
}

func compare(op expr.CmpOp, data []byte) expr.Any {
	return &expr.Cmp{Op: op, Register: first, Data: data}
}

func native(number uint32) []byte { return binary.NativeEndian.AppendUint32(nil, number) }

func matchAddress(offset uint32, op expr.CmpOp, prefix netip.Prefix) clause {
	return clause{loadAddress(offset, first), mask(net.CIDRMask(prefix.Bits(), 32)), compare(op, prefix.Masked().Addr().AsSlice())}
}

func inRange(offset uint32, prefix netip.Prefix) clause {
	if prefix.Bits() <= 0 {
		return nil
	}
	return matchAddress(offset, expr.CmpOpEq, prefix)
}

func outOfRange(offset uint32, prefix netip.Prefix) clause {
	return matchAddress(offset, expr.CmpOpNeq, prefix)
}

// toHost matches the host's own addresses, apart from loopback.
func toHost() clause {
	return append(outOfRange(destination, loopbackRange()),
		&expr.Fib{Register: first, FlagDADDR: true, ResultADDRTYPE: true}, compare(expr.CmpOpEq, native(unix.RTN_LOCAL)))
}

func arrivedOn(link string) clause {
	name := make([]byte, unix.IFNAMSIZ)
	copy(name, link)
	return clause{&expr.Meta{Key: expr.MetaKeyIIFNAME, Register: first}, compare(expr.CmpOpEq, name)}
}

// tracked matches connections with one of these bits in their state or status.
func tracked(key expr.CtKey, bits uint32) clause {
	return clause{&expr.Ct{Register: first, Key: key}, mask(native(bits)), compare(expr.CmpOpNeq, native(0))}
}

// loadFrontend loads the packet's destination as a key.
func loadFrontend() clause {
	return clause{loadAddress(destination, first), &expr.Meta{Key: expr.MetaKeyL4PROTO, Register: second}, loadPort(third)}
}

// loadPortAt is loadFrontend with a given address in place of the packet's.
func loadPortAt(address netip.Addr) clause {
	replace := &expr.Bitwise{SourceRegister: first, DestRegister: first, Len: 4, Mask: make([]byte, 4), Xor: address.AsSlice()}
	return slices.Insert(loadFrontend(), 1, expr.Any(replace))
}

// loadOriginalPortAt is loadPortAt for a packet whose destination has been rewritten.
func loadOriginalPortAt(address netip.Addr) clause {
	load := loadPortAt(address)
	load[len(load)-1] = &expr.Ct{Key: expr.CtKeyPROTODST, Register: third}
	return load
}

func protocolNumber(name string) byte {
	return map[string]byte{"TCP": unix.IPPROTO_TCP, "UDP": unix.IPPROTO_UDP, "SCTP": unix.IPPROTO_SCTP}[name]
}

func (f Frontend) key() []byte {
	return append(f.Addr().AsSlice(), protocolNumber(f.Protocol), 0, 0, 0, byte(f.Port()>>8), byte(f.Port()), 0, 0)
}

func inSet(name string) clause { return clause{&expr.Lookup{SourceRegister: first, SetName: name}} }

// follow takes the verdict that a map has for the loaded key, if any.
func follow(name string) clause {
	return clause{&expr.Lookup{SourceRegister: first, SetName: name, IsDestRegSet: true, DestRegister: unix.NFT_REG_VERDICT}}
}

func verdict(kind expr.VerdictKind, chain string) clause {
	return clause{&expr.Verdict{Kind: kind, Chain: chain}}
}

// oneIn matches at random.
func oneIn(count int) clause {
	if count == 1 {
		return nil
	}
	return clause{&expr.Numgen{Register: first, Type: unix.NFT_NG_RANDOM, Modulus: uint32(count)}, compare(expr.CmpOpEq, native(0))}
}

func sendTo(backend netip.AddrPort) clause {
	return clause{
		&expr.Immediate{Register: unix.NFT_REG_1, Data: backend.Addr().AsSlice()},
		&expr.Immediate{Register: unix.NFT_REG_2, Data: binary.BigEndian.AppendUint16(nil, backend.Port())},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: unix.NFT_REG_1, RegProtoMin: unix.NFT_REG_2},
	}
}
