package clusterdns

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/yaml"
)

// fixture is a directory of one namespace.
type fixture struct {
	Services []*corev1.Service
	Slices   map[string][]*discoveryv1.EndpointSlice
}

func (fixture) hasNamespace(name string) bool { return name == "ns" }

func (f fixture) service(namespace, name string) *corev1.Service {
	for _, service := range f.Services {
		if service.Namespace == namespace && service.Name == name {
			return service
		}
	}
	return nil
}

func (f fixture) slicesOf(service *corev1.Service) []*discoveryv1.EndpointSlice {
	return f.Slices[service.Name]
}

func (f fixture) servicesAt(netip.Addr) []*corev1.Service { return f.Services }

const objects = `
services:
- {metadata: {name: web, namespace: ns}, spec: {clusterIPs: [10.96.0.5, "fd00::5"], ports: [{name: http, protocol: TCP, port: 80}]}}
- {metadata: {name: db, namespace: ns}, spec: {clusterIP: None}}
- {metadata: {name: empty, namespace: ns}, spec: {clusterIP: None}}
- {metadata: {name: alias, namespace: ns}, spec: {type: ExternalName, externalName: web.ns.svc.cluster.local}}
- {metadata: {name: far, namespace: ns}, spec: {type: ExternalName, externalName: example.test}}
- {metadata: {name: loop, namespace: ns}, spec: {type: ExternalName, externalName: loop.ns.svc.cluster.local}}
slices:
  db:
  - ports: [{name: sql, port: 5432}]
    endpoints:
    - {addresses: [10.0.0.2], hostname: db-0}
    - {addresses: [10.0.0.3]}
    - {addresses: [10.0.0.4], hostname: db-2, conditions: {ready: false}}
`

const domain = "cluster.local."

// summary is a reply's code and then its records' data, sorted.
func summary(reply *dns.Msg) string {
	var data []string
	for _, record := range slices.Concat(reply.Answer, reply.Extra) {
		data = append(data, strings.TrimPrefix(record.String(), record.Header().String()))
	}
	slices.Sort(data)
	return strings.ReplaceAll(strings.Join(append([]string{dns.RcodeToString[reply.Rcode]}, data...), ", "), ".ns.svc."+domain, "~")
}

func answerElsewhere(query *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.Answer = addressRecords(query.Question[0].Name, "192.0.2.7")
	return reply
}

func newResolver(t testing.TB) resolver {
	var cluster fixture
	if err := yaml.UnmarshalStrict([]byte(objects), &cluster); err != nil {
		t.Fatal(err)
	}
	return resolver{zone: zone{cluster, domain}, ranges: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/16")}, forward: answerElsewhere}
}

func TestAnswers(t *testing.T) {
	r := newResolver(t)
	for question, want := range map[string]string{ // ~ stands for .ns.svc.cluster.local.
		"A web~":                           "NOERROR, 10.96.0.5",
		"A WEB.ns.SVC.Cluster.Local.":      "NOERROR, 10.96.0.5",
		"AAAA web~":                        "NOERROR, fd00::5",
		"MX web~":                          "NOERROR",
		"A missing~":                       "NXDOMAIN",
		"A web.ns~":                        "NXDOMAIN",
		"SRV _http._tcp.web~":              "NOERROR, 0 100 80 web~, 10.96.0.5, fd00::5",
		"SRV _http._udp.web~":              "NXDOMAIN",
		"A db~":                            "NOERROR, 10.0.0.2, 10.0.0.3",
		"A db-0.db~":                       "NOERROR, 10.0.0.2",
		"A 10-0-0-3.db~":                   "NOERROR, 10.0.0.3",
		"A db-2.db~":                       "NXDOMAIN",
		"SRV _sql._tcp.db~":                "NOERROR, 0 100 5432 10-0-0-3.db~, 0 100 5432 db-0.db~, 10.0.0.2, 10.0.0.3",
		"A empty~":                         "NXDOMAIN",
		"A alias~":                         "NOERROR, 10.96.0.5, web~",
		"CNAME alias~":                     "NOERROR, web~",
		"A far~":                           "NOERROR, 192.0.2.7, example.test.",
		"A 10-1-2-3.ns.pod.cluster.local.": "NOERROR, 10.1.2.3",
		"A 10-1-2-3.no.pod.cluster.local.": "NXDOMAIN",
		"A ns.svc.cluster.local.":          "NOERROR",
		"A no.svc.cluster.local.":          "NXDOMAIN",
		"TXT dns-version.cluster.local.":   `NOERROR, "1.1.0"`,
		"PTR 5.0.96.10.in-addr.arpa.":      "NOERROR, web~",
		"PTR 2.0.0.10.in-addr.arpa.":       "NOERROR, db-0.db~",
		"PTR 6.0.96.10.in-addr.arpa.":      "NXDOMAIN",
		"A example.test.":                  "NOERROR, 192.0.2.7",
		"A loop~":                          "SERVFAIL" + strings.Repeat(", loop~", maxAliases),
	} {
		kind, name, _ := strings.Cut(strings.ReplaceAll(question, "~", ".ns.svc."+domain), " ")
		if got := summary(r.resolve(new(dns.Msg).SetQuestion(name, dns.StringToType[kind]), 0)); got != want {
			t.Errorf("%s: got %s, want %s", question, got, want)
		}
	}
}
