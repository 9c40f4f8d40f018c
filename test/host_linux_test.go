package test

import (
	"io"
	"net"
	"os"

	"github.com/google/nftables"
	"github.com/miekg/dns"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

// host-resolver NAME ADDRESS gives the script's namespaces a name server on loopback, which knows only that name.
func hostResolver(ts *testscript.TestScript, _ bool, args []string) {
	server, err := serveName("127.0.0.9:53", args[0], args[1])
	ts.Check(err)
	ts.Defer(func() { server.Close() })
	ts.Check(os.WriteFile(ts.MkAbs("resolv.conf"), []byte("nameserver 127.0.0.9\n"), 0o644))
	ts.Check(unix.Mount(ts.MkAbs("resolv.conf"), "/etc/resolv.conf", "", unix.MS_BIND, ""))
	ts.Defer(func() { _ = unix.Unmount("/etc/resolv.conf", unix.MNT_DETACH) })
}

// serveName starts a name server that knows one address.
func serveName(listen, name, address string) (io.Closer, error) {
	record, err := dns.NewRR(name + " A " + address)
	if err != nil {
		return nil, err
	}
	conn, err := net.ListenPacket("udp", listen)
	if err != nil {
		return nil, err
	}
	go func() {
		_ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetReply(query)
			if reply.RecursionAvailable = true; query.Question[0].Name != record.Header().Name {
				reply.Rcode = dns.RcodeNameError
			} else if query.Question[0].Qtype == dns.TypeA {
				reply.Answer = []dns.RR{record}
			}
			_ = w.WriteMsg(reply)
		}))
	}()
	return conn, nil
}

// flush-rules deletes every nftables table in the script's namespaces, as a reload of a firewall does.
func flushRules(ts *testscript.TestScript, _ bool, _ []string) {
	conn := new(nftables.Conn)
	conn.FlushRuleset()
	ts.Check(conn.Flush())
}
