package slicing

import (
	"flag"
	"maps"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"pgregory.net/rapid"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
)

func init() { _ = flag.Set("rapid.seed", "1") } // the command line overrides it

// After any change the slices hold each endpoint once and within their size, and a second plan changes nothing.
func TestPlanConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stored, created := map[string]*discoveryv1.EndpointSlice{}, 0
		for range 6 {
			wanted := Wanted{Owner: ownership.Of(client.Services, &corev1.Service{}), Groups: Groups{}, PerSlice: 4}
			hosts := rapid.MapOfN(rapid.IntRange(1, 20), rapid.Int32Range(80, 81), 0, 20).Draw(t, "ports by host")
			for _, host := range slices.Sorted(maps.Keys(hosts)) {
				wanted.Groups.Add(corev1.IPv4Protocol, []corev1.EndpointPort{{Port: hosts[host]}}, discoveryv1.Endpoint{Addresses: []string{strconv.Itoa(host)}})
			}
			if len(hosts) == 0 {
				wanted.Groups.Add(corev1.IPv4Protocol, nil)
			}
			changes := Plan(wanted, slices.Collect(maps.Values(stored)))
			for _, slice := range changes.Write {
				if slice.Name == "" {
					slice.Name, created = strconv.Itoa(created), created+1
				}
				stored[slice.Name] = slice
			}
			for _, slice := range changes.Delete {
				delete(stored, slice.Name)
			}
			got, total := map[int]int32{}, 0
			for _, slice := range stored {
				if n := len(slice.Endpoints); n > wanted.PerSlice || n == 0 && len(stored) > 1 {
					t.Fatalf("one of %d slices has %d endpoints", len(stored), n)
				}
				for _, endpoint := range slice.Endpoints {
					host, _ := strconv.Atoi(endpoint.Addresses[0])
					got[host], total = *slice.Ports[0].Port, total+1
				}
			}
			if !maps.Equal(got, hosts) || total != len(hosts) || len(stored) == 0 {
				t.Fatalf("%d slices hold %d endpoints: %v", len(stored), total, got)
			}
			if again := Plan(wanted, slices.Collect(maps.Values(stored))); len(again.Write)+len(again.Delete) > 0 {
				t.Fatalf("a second plan has changes: %+v", again)
			}
		}
	})
}
