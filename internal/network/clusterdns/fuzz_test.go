package clusterdns

import (
	"testing"

	"github.com/miekg/dns"
)

// Any pod can send a query, and a panic would end the whole server.
func FuzzQuery(f *testing.F) {
	for name, kind := range map[string]uint16{
		"_sql._tcp.db.ns.svc." + domain: dns.TypeSRV, "alias.ns.svc." + domain: dns.TypeA, "fd00--1.ns.pod." + domain: dns.TypeANY,
		`a\.b.\000.` + domain: dns.TypeA, "2.0.0.10.in-addr.arpa.": dns.TypePTR, ".": dns.TypeNS,
	} {
		packet, err := new(dns.Msg).SetQuestion(name, kind).Pack()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(packet)
	}
	r := newResolver(f)
	f.Fuzz(func(t *testing.T, packet []byte) {
		var query, received dns.Msg
		if query.Unpack(packet) != nil || len(query.Question) != 1 {
			return
		}
		reply := r.resolve(&query, 0)
		reply.Truncate(dns.MinMsgSize)
		sent, err := reply.Pack()
		if err != nil || len(sent) > dns.MinMsgSize || received.Unpack(sent) != nil || received.Id != query.Id || received.Question[0] != query.Question[0] {
			t.Errorf("%v got %v, %v", query.Question, reply, err)
		}
		if dns.IsSubDomain(domain, query.Question[0].Name) && !reply.Authoritative {
			t.Errorf("%v left the cluster", query.Question)
		}
	})
}
