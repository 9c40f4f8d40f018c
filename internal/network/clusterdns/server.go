// Package clusterdns is the cluster's name server. It answers for its domain from the API's objects, and passes
// other questions on to the host's resolvers.
package clusterdns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/network"
)

const (
	port           = 53
	forwardTimeout = 2 * time.Second
	// maxForwards bounds the sockets that a flood of queries, or a loop of resolvers, can hold.
	maxForwards = 512
	// maxDatagram is the size of query that the server offers to read.
	maxDatagram = 1232
)

// Config configures the server.
type Config struct {
	Client client.Interface
	// Domain is such as cluster.local.
	Domain string
	// Address is where pods send their queries.
	Address netip.Addr
	// Subnet holds the only clients that get answers. The server listens on its first address, at ports that the
	// kernel picks, since a resolver of the host may have port 53.
	Subnet       netip.Prefix
	ServiceRange netip.Prefix
	// Upstreams returns the resolvers for names outside the cluster, in the order in which to try them.
	Upstreams func() []netip.AddrPort
}

// Server is a running name server.
type Server struct {
	config   Config
	ctx      context.Context
	udp      net.PacketConn
	tcp      net.Listener
	forwards chan struct{}
}

// Start serves until Close.
func Start(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config, ctx: ctx, forwards: make(chan struct{}, maxForwards)}
	address := netip.AddrPortFrom(config.Subnet.Addr().Next(), 0).String()
	var err error
	if s.udp, err = net.ListenPacket("udp4", address); err != nil {
		return nil, fmt.Errorf("start cluster DNS: %w", err)
	}
	if s.tcp, err = net.Listen("tcp4", address); err != nil {
		return nil, errors.Join(fmt.Errorf("start cluster DNS: %w", err), s.udp.Close())
	}
	for _, server := range []*dns.Server{{PacketConn: s.udp, UDPSize: maxDatagram}, {Listener: s.tcp}} {
		server.Handler = dns.HandlerFunc(s.serve)
		go func() { _ = server.ActivateAndServe() }() // It ends when its socket is closed.
	}
	return s, nil
}

// Routes lead from the address that pods know to the server's sockets.
func (s *Server) Routes() []network.Route {
	known := netip.AddrPortFrom(s.config.Address, port)
	return []network.Route{
		network.RouteTo(network.Frontend{Protocol: "UDP", AddrPort: known}, netip.MustParseAddrPort(s.udp.LocalAddr().String())),
		network.RouteTo(network.Frontend{Protocol: "TCP", AddrPort: known}, netip.MustParseAddrPort(s.tcp.Addr().String())),
	}
}

// Close stops the server.
func (s *Server) Close() error { return errors.Join(s.udp.Close(), s.tcp.Close()) }

func (s *Server) serve(w dns.ResponseWriter, query *dns.Msg) {
	transport := w.RemoteAddr().Network()
	from, _ := netip.ParseAddrPort(w.RemoteAddr().String())
	reply := s.answer(query, from.Addr(), transport)
	size := dns.MinMsgSize
	if options := query.IsEdns0(); options != nil {
		if size = int(options.UDPSize()); reply.IsEdns0() == nil {
			reply.SetEdns0(maxDatagram, false)
		}
	}
	if transport == "tcp" {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
	_ = w.WriteMsg(reply) // A client that has gone asks again.
}

func (s *Server) answer(query *dns.Msg, from netip.Addr, transport string) *dns.Msg {
	if !s.config.Subnet.Contains(from) || query.Opcode != dns.OpcodeQuery || len(query.Question) != 1 {
		return new(dns.Msg).SetRcode(query, dns.RcodeRefused)
	}
	objects := &apiDirectory{ctx: s.ctx, client: s.config.Client, own: s.config.Address}
	reply := resolver{
		zone: zone{objects, dns.Fqdn(s.config.Domain)}, ranges: []netip.Prefix{s.config.Subnet, s.config.ServiceRange},
		forward: func(query *dns.Msg) *dns.Msg { return s.forward(query, transport) },
	}.resolve(query, 0)
	if objects.err != nil {
		reply = new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
	}
	reply.RecursionAvailable = true
	return reply
}

func (s *Server) forward(query *dns.Msg, transport string) (reply *dns.Msg) {
	select {
	case s.forwards <- struct{}{}:
		defer func() { <-s.forwards }()
	default:
		return nil
	}
	outgoing := query.Copy()
	outgoing.Id = dns.Id()
	for _, upstream := range s.config.Upstreams() {
		if upstream.Addr() == s.config.Address { // The host may use this server too.
			continue
		}
		answer, _, err := (&dns.Client{Net: transport, Timeout: forwardTimeout}).ExchangeContext(s.ctx, outgoing, upstream.String())
		if err != nil {
			continue
		}
		reply, answer.Id = answer, query.Id
		if answer.Rcode != dns.RcodeServerFailure && answer.Rcode != dns.RcodeRefused {
			break
		}
	}
	return reply
}

// ResolversIn reads a resolv.conf, which changes as a laptop moves between networks.
func ResolversIn(path string) (resolvers []netip.AddrPort) {
	config, err := dns.ClientConfigFromFile(path)
	if err != nil {
		return nil
	}
	for _, server := range config.Servers {
		if address, err := netip.ParseAddr(server); err == nil {
			resolvers = append(resolvers, netip.AddrPortFrom(address, port))
		}
	}
	return resolvers
}
