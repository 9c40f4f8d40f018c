package services

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/network"
)

var node = Node{Name: "here", IP: netip.MustParseAddr("10.0.0.1"), Subnet: netip.MustParsePrefix("10.0.0.0/24"), zone: "east"}

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	obj := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func (p plan) String() string {
	var lines []string
	for _, route := range p.routes {
		line := route.Frontend.String()
		for _, choice := range route.Choices {
			if line += " "; choice.Clients.IsValid() {
				line += choice.Clients.String()
			}
			line += fmt.Sprint(choice.Backends)
		}
		if route.Masquerade {
			line += " masquerade"
		}
		if route.Affinity > 0 {
			line += " " + route.Affinity.String()
		}
		lines = append(lines, line)
	}
	for _, shortfall := range p.shortfalls {
		lines = append(lines, shortfall[:30])
	}
	return strings.Join(lines, "; ")
}

func TestServiceRoutes(t *testing.T) {
	const (
		near     = "{addresses: [10.0.0.2], nodeName: here}"
		far      = "{addresses: [10.0.1.2], nodeName: there}"
		draining = "{addresses: [10.0.0.3], nodeName: here, conditions: {ready: false, serving: true, terminating: true}}"
		unready  = "{addresses: [10.0.0.4], nodeName: here, conditions: {ready: false, serving: false}}"
		east     = "{addresses: [10.0.2.2], hints: {forZones: [{name: east}]}}"
		west     = "{addresses: [10.0.3.2], hints: {forZones: [{name: west}]}}"
		ip       = "clusterIPs: [10.96.0.5], "
		internal = "10.96.0.5:80/TCP [10.0.0.2:8080]; "
	)
	for _, test := range []struct{ spec, endpoints, want string }{
		{ip, far + "," + near + "," + near + "," + draining + "," + unready, "10.96.0.5:80/TCP [10.0.0.2:8080 10.0.1.2:8080]"},
		{ip, draining + "," + unready, "10.96.0.5:80/TCP [10.0.0.3:8080]"},
		{ip, east + "," + west + "," + unready, "10.96.0.5:80/TCP [10.0.2.2:8080]"},
		{ip, east + "," + west + "," + far, "10.96.0.5:80/TCP [10.0.1.2:8080 10.0.2.2:8080 10.0.3.2:8080]"},
		{ip, west, "10.96.0.5:80/TCP [10.0.3.2:8080]"},
		{ip, unready, "10.96.0.5:80/TCP"},
		{"clusterIPs: [None]", near, ""},
		{"clusterIPs: ['fd00::5']", near, "This node forwards only IPv4, "},
		{ip + "internalTrafficPolicy: Local", far + "," + draining, "10.96.0.5:80/TCP [10.0.0.3:8080]"},
		{ip + "internalTrafficPolicy: Local", far, "10.96.0.5:80/TCP []"},
		{ip + "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 9}}", near, "10.96.0.5:80/TCP [10.0.0.2:8080] 9s"},
		{ip + "externalIPs: [192.0.2.1]", near, internal + "192.0.2.1:80/TCP [10.0.0.2:8080] masquerade"},
		{ip + "externalIPs: [192.0.2.1], externalTrafficPolicy: Local", far, "10.96.0.5:80/TCP [10.0.1.2:8080]; 192.0.2.1:80/TCP 10.0.0.0/24[10.0.1.2:8080] []"},
		{ip + "type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24]", near, internal + "10.0.0.1:80/TCP 192.0.2.0/24[10.0.0.2:8080] masquerade"},
		{ip + "type: LoadBalancer, loadBalancerSourceRanges: ['fd00::/64']", near, internal + "10.0.0.1:80/TCP [] masquerade"},
		{ip + "type: LoadBalancer, loadBalancerClass: other", near, "10.96.0.5:80/TCP [10.0.0.2:8080]"},
	} {
		service := parse[corev1.Service](t, "spec: {ports: [{name: web, port: 80, protocol: TCP}], "+test.spec+"}")
		slice := parse[discoveryv1.EndpointSlice](t, "{ports: [{name: other, port: 1}, {name: web, port: 8080}], endpoints: ["+test.endpoints+"]}")
		if got := node.planService(service, []*discoveryv1.EndpointSlice{slice}).String(); got != test.want {
			t.Errorf("%s with %s\ngot  %s\nwant %s", test.spec, test.endpoints, got, test.want)
		}
	}
}

func TestHostPorts(t *testing.T) {
	const ports = "containers: [{ports: [{containerPort: 1}, {containerPort: 53, hostPort: 54, protocol: UDP}]}]"
	for text, want := range map[string]string{
		"{spec: {nodeName: here, " + ports + "}, status: {podIP: 10.0.0.2}}":                    "0.0.0.0:54/UDP [10.0.0.2:53]; 127.0.0.1:54/UDP [10.0.0.2:53]",
		"{spec: {nodeName: here, " + ports + "}}":                                               "",
		"{spec: {nodeName: here, " + ports + "}, status: {podIP: 10.0.0.2, phase: Failed}}":     "",
		"{spec: {nodeName: there, " + ports + "}, status: {podIP: 10.0.0.2}}":                   "",
		"{spec: {nodeName: here, hostNetwork: true, " + ports + "}, status: {podIP: 10.0.0.1}}": "",
		"{spec: {nodeName: here, containers: [{ports: [{hostPort: 1, hostIP: '::1'}]}]}}":       "This node does not forward hos",
	} {
		if got := node.planPod(parse[corev1.Pod](t, text)).String(); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestAFrontendPassesToTheNextInLine(t *testing.T) {
	c, routes := newClaims(), []network.Route{{Frontend: frontend("TCP", node.IP, 80)}}
	for i, step := range []struct {
		owner  string
		routes []network.Route
		want   string
	}{
		{"a", routes, "1 [] []"},
		{"b", routes, "0 [] []"},
		{"c", routes, "0 [] []"},
		{"a", routes, "1 [] []"},
		{"b", nil, "0 [] []"},
		{"a", nil, "0 [10.0.0.1:80/TCP] [c]"},
		{"c", routes, "1 [] []"},
	} {
		granted, released, heirs := c.ask(owner{name: step.owner}, step.routes)
		if got := fmt.Sprint(len(granted), released, heirs); got != step.want {
			t.Errorf("step %d: got %s, want %s", i, got, step.want)
		}
	}
}
