package oci

import (
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

func fetch(t *testing.T, pod runtime.Sandbox) string {
	t.Helper()
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + pod.IPs[0])
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return string(body)
}

func TestPodsReachEachOther(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		server := f.pod(podConfig{Hostname: "server"})
		client := f.pod(podConfig{DNS: &runtime.DNSConfig{Servers: []string{"10.96.0.10"}, Searches: []string{"a", "b"}, Options: []string{"ndots:5"}}})
		f.serving(server, config{Security: runtime.Security{RunAsUser: new(int64(1000))}}, "serve :80", "write /dev/shm/note shared")
		equal(t, "from the host", fetch(t, server), "server 10.244.0.1\n")
		equal(t, "from a pod", f.run(client, config{}, "get http://"+server.IPs[0]), "server "+client.IPs[0]+"\n")
		equal(t, "from within", f.run(server, config{}, "get http://127.0.0.1", "cat /etc/hostname", "cat /dev/shm/note"), "server 127.0.0.1\nserver\nshared")
		equal(t, "resolver", f.run(client, config{}, "cat /etc/resolv.conf", "ls /dev/shm"), "search a b\nnameserver 10.96.0.10\noptions ndots:5\n")
	})
}

func TestTwoNodesOnOneMachine(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		other := newFixture(t)
		equal(t, "second subnet", other.PodSubnet().String(), "10.244.1.0/24")
		var first, second runtime.Sandbox
		var starts sync.WaitGroup
		starts.Go(func() { first = f.pod(podConfig{Hostname: "first"}) })
		starts.Go(func() { second = other.pod(podConfig{Hostname: "second"}) })
		starts.Wait()
		f.serving(first, config{}, "serve :80")
		other.serving(second, config{}, "serve :80")
		contains(t, fetch(t, first), "first")
		contains(t, fetch(t, second), "second")
		must(t, other.Close())
		must(t, Teardown(other.dir))
		contains(t, fetch(t, first), "first")
	})
}

func TestNamespaces(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		kinds := []string{"net", "uts", "ipc", "pid"}
		namespaces := func(c runtime.Container) []string {
			var steps []string
			for _, kind := range kinds {
				steps = append(steps, "readlink /proc/self/ns/"+kind)
			}
			return strings.Fields(f.exec(c, steps...))
		}
		common := func(a, b []string) (same string) {
			for i, kind := range kinds {
				if a[i] == b[i] {
					same += kind + " "
				}
			}
			return same
		}
		var host []string
		for _, kind := range kinds {
			link, err := os.Readlink("/proc/self/ns/" + kind)
			must(t, err)
			host = append(host, link)
		}
		for _, test := range []struct {
			pod                   podConfig
			withHost, withSibling string
		}{
			{podConfig{}, "", "net uts ipc "},
			{podConfig{SharePID: true}, "", "net uts ipc pid "},
			{podConfig{HostNetwork: true}, "net uts ", "net uts ipc "},
			{podConfig{HostIPC: true, HostPID: true}, "ipc pid ", "net uts ipc pid "},
		} {
			pod := f.pod(test.pod)
			a, b := f.start(pod, config{}), f.start(pod, config{})
			equal(t, "shared with the host", common(namespaces(a), host), test.withHost)
			equal(t, "shared with a sibling", common(namespaces(a), namespaces(b)), test.withSibling)
			equal(t, "shared with a debugger", common(namespaces(a), namespaces(f.start(pod, config{PIDNamespaceOf: a.ID}))), "net uts ipc pid ")
			equal(t, "has an address", len(pod.IPs) == 1, !test.pod.HostNetwork)
			must(t, f.RemoveSandbox(t.Context(), pod.ID))
		}
	})
}

func TestSharedProcessNamespace(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod := f.pod(podConfig{SharePID: true})
		before := traces(t)
		// The child outlives the container's first process, and must be killed and reaped all the same.
		equal(t, "ending", ending(f.awaitExit(f.start(pod, config{}, "spawn sleep"))), "Completed 0")
		sameTraces(t, before)
		c := f.serving(pod, config{})
		contains(t, f.exec(c, "cat /proc/1/status"), "CapBnd:\t0000000000000000")
		contains(t, f.exec(c, "stat /proc/1/root/etc"), "no such file")
	})
}

func TestSysctls(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod := f.pod(podConfig{Sysctls: map[string]string{"net.core.somaxconn": "77", "kernel.shm_rmid_forced": "1"}})
		equal(t, "values", f.run(pod, config{}, "cat /proc/sys/net/core/somaxconn", "cat /proc/sys/kernel/shm_rmid_forced"), "77\n1\n")
		before := traces(t)
		for want, refused := range map[string]podConfig{
			`"net.core.somaxconn" is not in a namespace`: {HostNetwork: true, Sysctls: map[string]string{"net.core.somaxconn": "77"}},
			`"net/../kernel/hostname" is not in a`:       {Sysctls: map[string]string{"net/../kernel/hostname": "x"}},
			"invalid argument":                           {Sysctls: map[string]string{"net.core.somaxconn": "many"}},
		} {
			_, err := f.RunSandbox(t.Context(), refused)
			contains(t, err, want)
		}
		equal(t, "sandboxes", len(f.pods()), 1)
		sameTraces(t, before)
	})
}

func TestStoppedPodsHoldNothing(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		f.pod(podConfig{})
		before := traces(t)
		var pods sync.WaitGroup
		for range 6 {
			pods.Go(func() {
				pod := f.pod(podConfig{})
				c := f.serving(pod, config{})
				must(t, f.StopSandbox(t.Context(), pod.ID))
				equal(t, "ending", ending(f.state(c)), "Error 137")
				_, err := f.tryStart(pod, config{})
				contains(t, err, "is not running")
			})
		}
		pods.Wait()
		sameTraces(t, before)
		for _, pod := range f.pods()[1:] {
			equal(t, "ready or addressed", pod.Ready || len(pod.IPs) > 0, false)
			must(t, f.RemoveSandbox(t.Context(), pod.ID))
		}
		left, err := os.ReadDir(f.Runtime.(*node).path(sandboxesDir))
		must(t, err)
		equal(t, "folders", len(left), 1)
	})
}
