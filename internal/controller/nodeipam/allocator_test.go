package nodeipam

import (
	"net/netip"
	"slices"
	"testing"
)

func TestAllocator(t *testing.T) {
	a, err := newAllocator([]netip.Prefix{netip.MustParsePrefix("10.0.0.0/22"), netip.MustParsePrefix("fd00::/48")})
	if err != nil {
		t.Fatal(err)
	}
	expect := func(node string, want ...string) {
		t.Helper()
		if got, ok := a.allocate(node); !slices.Equal(got, want) || ok != (want != nil) {
			t.Errorf("%s got %q, want %q", node, got, want)
		}
	}
	a.occupy("large", []string{"10.0.0.0/23"})
	expect("a", "10.0.2.0/24", "fd00::/64")
	expect("a", "10.0.2.0/24", "fd00::/64")
	a.release("a")
	expect("b", "10.0.3.0/24", "fd00:0:0:1::/64")
	expect("c", "10.0.2.0/24", "fd00:0:0:2::/64")
	expect("d")
}

func TestARangeTooSmallForOneNode(t *testing.T) {
	if _, err := newAllocator([]netip.Prefix{netip.MustParsePrefix("10.0.0.0/25")}); err == nil {
		t.Error("it was accepted")
	}
}
