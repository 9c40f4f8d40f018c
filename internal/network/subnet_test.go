package network

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func TestChooseSubnet(t *testing.T) {
	for _, test := range []struct{ podRange, host, want string }{
		{"10.244.0.0/16", "0.0.0.0/0 0.0.0.0/1 192.168.0.0/24", "10.244.0.0/24 [] <nil>"},
		{"10.244.0.0/16", "10.244.0.0/23 10.244.2.7/32", "10.244.3.0/24 [] <nil>"},
		{"10.244.0.0/28", "", "10.244.0.0/28 [] <nil>"},
		{"10.244.0.0/16", "10.0.0.0/8", "hides that part of the route to 10.0.0.0/8 on eth0"},
		{"10.244.0.0/16", "10.244.0.0/16", "collides with 10.244.0.0/16 on eth0: choose another with --cluster-cidr"},
		{"fd00::/64", "", "give an IPv4 range"},
	} {
		var claims []claim
		for prefix := range strings.FieldsSeq(test.host) {
			claims = append(claims, claim{netip.MustParsePrefix(prefix), "eth0"})
		}
		if got := fmt.Sprintln(chooseSubnet(netip.MustParsePrefix(test.podRange), claims)); !strings.Contains(got, test.want) {
			t.Errorf("%s beside %s: got %s, want %s", test.podRange, test.host, got, test.want)
		}
	}
}

func TestPoolRotatesAndRunsOut(t *testing.T) {
	subnet, p := netip.MustParsePrefix("10.0.0.8/29"), pool{holders: map[netip.Addr]string{}}
	var got []string
	for i := range 7 {
		if i == 2 {
			p.release("0")
		}
		address, err := p.take(subnet, fmt.Sprint(i))
		got = append(got, map[bool]string{true: address.String(), false: "none"}[err == nil])
	}
	if want := "[10.0.0.10 10.0.0.11 10.0.0.12 10.0.0.13 10.0.0.14 10.0.0.10 none]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestCheckServiceRange(t *testing.T) {
	for host, want := range map[string]string{
		"0.0.0.0/0":    "true []",
		"10.0.0.0/8":   "true [The Service range 10.96.0.0/16 collides with 10.0.0.0/8 on eth0",
		"10.96.7.0/24": "true [The Service range 10.96.0.0/16 collides with 10.96.7.0/24 on eth0",
		"10.96.0.0/16": "false [The Service range 10.96.0.0/16 is already routed to eth0",
	} {
		own := netip.MustParsePrefix("10.96.0.0/16")
		claims := []claim{{own, "node"}, {netip.MustParsePrefix(host), "eth0"}}
		if got := fmt.Sprintln(checkServiceRange(own, "node", claims)); !strings.HasPrefix(got, want) {
			t.Errorf("beside %s: got %s, want %s", host, got, want)
		}
	}
}
