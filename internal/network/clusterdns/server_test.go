package clusterdns

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

func TestForwardingIsOnlyForThePodSubnet(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		dead, upstream := netip.MustParseAddrPort("127.0.2.1:53"), netip.MustParseAddrPort("127.0.2.2:53")
		udp, udpErr := net.ListenPacket("udp", upstream.String())
		tcp, tcpErr := net.Listen("tcp", upstream.String())
		s, err := Start(t.Context(), Config{
			Domain: domain, Subnet: netip.MustParsePrefix("127.0.1.0/24"), Upstreams: func() []netip.AddrPort { return []netip.AddrPort{dead, upstream} },
		})
		if err := errors.Join(udpErr, tcpErr, err); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = errors.Join(udp.Close(), tcp.Close(), s.Close()) }()
		handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) { _ = w.WriteMsg(answerElsewhere(query)) })
		go func() { _ = dns.ActivateAndServe(nil, udp, handler) }()
		go func() { _ = dns.ActivateAndServe(tcp, nil, handler) }()

		for _, route := range s.Routes() {
			for from, want := range map[string]string{"127.0.1.2": "NOERROR, 192.0.2.7", "127.0.3.2": "REFUSED"} {
				transport := strings.ToLower(route.Frontend.Protocol)
				local := map[string]net.Addr{"udp": &net.UDPAddr{IP: net.ParseIP(from)}, "tcp": &net.TCPAddr{IP: net.ParseIP(from)}}[transport]
				asker := &dns.Client{Net: transport, Timeout: time.Minute, Dialer: &net.Dialer{LocalAddr: local}}
				reply, _, err := asker.Exchange(new(dns.Msg).SetQuestion("example.test.", dns.TypeA), route.Choices[0].Backends[0].String())
				if err != nil || summary(reply) != want {
					t.Errorf("over %s from %s: got %v, %v, want %s", transport, from, reply, err, want)
				}
			}
		}
	})
}
