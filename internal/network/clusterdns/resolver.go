package clusterdns

import (
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/miekg/dns"
)

// maxAliases ends a loop of ExternalName Services.
const maxAliases = 8

// A resolver answers one query.
type resolver struct {
	zone
	// ranges are the cluster's addresses, about which nobody else is asked.
	ranges []netip.Prefix
	// forward returns nil if no other server answers.
	forward func(query *dns.Msg) *dns.Msg
}

// own returns the records of a name, and whether the cluster is the authority for it.
func (r resolver) own(name string) (found []dns.RR, exists, authoritative bool) {
	if dns.IsSubDomain(r.domain, name) {
		found, exists = r.records(name)
		return found, exists, true
	}
	address := reversedAddress(name)
	if !address.IsValid() {
		return nil, false, false
	}
	found = r.pointerRecords(name, address)
	return found, len(found) > 0, len(found) > 0 || slices.ContainsFunc(r.ranges, func(p netip.Prefix) bool { return p.Contains(address) })
}

func (r resolver) resolve(query *dns.Msg, aliases int) *dns.Msg {
	question, reply := query.Question[0], new(dns.Msg).SetReply(query)
	found, exists, authoritative := r.own(question.Name)
	if !authoritative {
		if forwarded := r.forward(query); forwarded != nil {
			return forwarded
		}
		return reply.SetRcode(query, dns.RcodeServerFailure)
	}
	reply.Authoritative = true
	for _, record := range found {
		if kind := record.Header().Rrtype; kind == question.Qtype || question.Qtype == dns.TypeANY {
			reply.Answer = append(reply.Answer, record)
		} else if alias, is := record.(*dns.CNAME); is {
			return r.follow(query, alias, aliases)
		}
	}
	// Many clients take the first address, and should not all take the same.
	rand.Shuffle(len(reply.Answer), func(i, j int) { reply.Answer[i], reply.Answer[j] = reply.Answer[j], reply.Answer[i] })
	reply.Extra = r.targetAddresses(reply.Answer)
	if len(reply.Answer) == 0 && dns.IsSubDomain(r.domain, question.Name) {
		reply.Ns = []dns.RR{r.authority()}
	}
	if !exists {
		reply.Rcode = dns.RcodeNameError
	}
	return reply
}

// follow adds what an alias leads to, since stub resolvers do not ask again.
func (r resolver) follow(query *dns.Msg, alias *dns.CNAME, aliases int) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	if aliases == maxAliases {
		return reply.SetRcode(query, dns.RcodeServerFailure)
	}
	next := query.Copy()
	next.Question[0].Name = alias.Target
	rest := r.resolve(next, aliases+1)
	reply.Authoritative, reply.Rcode, reply.Truncated = true, rest.Rcode, rest.Truncated
	reply.Answer, reply.Ns = append([]dns.RR{alias}, rest.Answer...), rest.Ns
	return reply
}

func (r resolver) targetAddresses(answers []dns.RR) (addresses []dns.RR) {
	for _, answer := range answers {
		if srv, is := answer.(*dns.SRV); is {
			found, _ := r.records(srv.Target)
			addresses = append(addresses, slices.DeleteFunc(found, func(record dns.RR) bool { return record.Header().Rrtype == dns.TypeSRV })...)
		}
	}
	return dns.Dedup(addresses, nil)
}
