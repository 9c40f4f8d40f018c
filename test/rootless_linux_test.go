package test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// TestRootless runs scripts in which `pinnace` is run by the user nobody, who finds only the given programs.
func TestRootless(t *testing.T) {
	for name, test := range map[string]struct {
		script   string
		programs []string
	}{
		"ranges":      {"ranges", []string{"newuidmap", "newgidmap"}},
		"single":      {"single", nil},
		"refused":     {"refused", []string{"unshare", "setpriv", "sh"}},
		"pasta":       {"gateway", []string{"pasta"}},
		"slirp4netns": {"gateway", []string{"slirp4netns"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runtimetest.Isolate(t, func(t *testing.T) {
				if test.script == "gateway" {
					simulateOutside(t)
				}
				replaceFile(t, "/etc/subuid", "nobody:200000:65536\n")
				replaceFile(t, "/etc/subgid", "65534:300000:65536\n")
				testscript.Run(t, nodeParams(t, "testdata/rootless/"+test.script+".txtar", asNobody(t, test.programs)))
			})
		})
	}
}

// asNobody returns variables that put a wrapper of the program first on a script's PATH. $LAUNCH goes before the program.
func asNobody(t *testing.T, programs []string) []string {
	tools, err := os.MkdirTemp("", "tools") // Isolate removes it.
	check(t, err)
	check(t, os.Chmod(tools, 0o755))
	for _, program := range append(programs, "nsenter") {
		check(t, os.Symlink(runtimetest.NeedProgram(t, program), filepath.Join(tools, program)))
	}
	// These two may be in a folder that only root can enter.
	check(t, exec.Command("cp", os.Getenv(programVariable), runtimetest.NeedProgram(t, "runc"), tools).Run())
	wrappers := t.TempDir()
	check(t, os.WriteFile(filepath.Join(wrappers, "pinnace"), fmt.Appendf(nil, `#!/bin/sh
chmod 755 "$WORK/.." && chown 65534:65534 "$WORK"
exec %s --reuid 65534 --regid 65534 --clear-groups env PATH=%s $LAUNCH pinnace "$@"
`, runtimetest.NeedProgram(t, "setpriv"), tools), 0o755))
	return []string{"PATH=" + wrappers + ":" + os.Getenv("PATH")}
}

// replaceFile hides a file of the machine, in the test's mount namespace only.
func replaceFile(t *testing.T, path, content string) {
	own := filepath.Join(t.TempDir(), "replacement")
	check(t, os.WriteFile(own, []byte(content), 0o644))
	check(t, unix.Mount(own, path, "", unix.MS_BIND, ""))
}

// simulateOutside gives the test's network namespace a default route, a web server on port 8081, and on its loopback
// a name server that knows that as outside.test.
func simulateOutside(t *testing.T) {
	const tunMajor, tunMinor = 10, 200
	check(t, unix.Mount("tmpfs", "/dev/net", "tmpfs", 0, "mode=755")) // Some machines keep theirs for root.
	check(t, unix.Mknod("/dev/net/tun", unix.S_IFCHR, int(unix.Mkdev(tunMajor, tunMinor))))
	check(t, os.Chmod("/dev/net/tun", 0o666))

	link := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "uplink", Flags: net.FlagUp}, PeerName: "nowhere"}
	address, err := netlink.ParseAddr("192.0.2.1/24")
	check(t, err)
	check(t, netlink.LinkAdd(link))
	check(t, netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: link.PeerName}}))
	check(t, netlink.AddrAdd(link, address))
	check(t, netlink.RouteAdd(&netlink.Route{LinkIndex: link.Index, Gw: net.IPv4(192, 0, 2, 254)}))

	web, err := net.Listen("tcp", ":8081")
	check(t, err)
	go func() {
		_ = http.Serve(web, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello from outside") }))
	}()
	replaceFile(t, "/etc/resolv.conf", "nameserver 127.0.0.1\n")
	resolver, err := serveName("127.0.0.1:53", "outside.test", address.IP.String())
	check(t, err)
	t.Cleanup(func() { resolver.Close() })
}
