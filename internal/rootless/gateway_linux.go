package rootless

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	gatewayLink = "tap0"
	// gatewayResolver passes queries on to the host's name server.
	gatewayResolver = "10.0.2.3"
	gatewayTimeout  = 20 * time.Second
)

// startGateway gives the node a default route, through a program that turns its packets into the user's own sockets.
// Neither program may forward ports, or lead pods to the host's loopback.
func startGateway(nodeDir string, keeper process) (process, error) {
	pid := strconv.Itoa(keeper.PID)
	var failures []string
	for _, command := range []*exec.Cmd{
		exec.Command("pasta", "--foreground", "--quiet", "--config-net", "--ipv4-only", "--no-map-gw", "--ns-ifname", gatewayLink,
			"--address", "10.0.2.100", "--netmask", "24", "--gateway", "10.0.2.2", "--dns-forward", gatewayResolver,
			"--tcp-ports", "none", "--udp-ports", "none", "--tcp-ns", "none", "--udp-ns", "none", pid),
		exec.Command("slirp4netns", "--configure", "--mtu", "65520", "--disable-host-loopback", pid, gatewayLink),
	} {
		if command.Err != nil {
			continue
		}
		gateway, err := runGateway(command, keeper, filepath.Join(nodeDir, "gateway.log"))
		if err == nil {
			return gateway, nil
		}
		failures = append(failures, fmt.Sprintf("%s failed (%v)", command.Args[0], err))
	}
	if len(failures) == 0 {
		return process{}, errors.New("install pasta (package passt) or slirp4netns, and restart Pinnace")
	}
	return process{}, fmt.Errorf("%s; check that the host has a default route and that you may open /dev/net/tun", strings.Join(failures, " and "))
}

func runGateway(command *exec.Cmd, keeper process, logFile string) (process, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return process{}, err
	}
	defer log.Close()
	command.Dir, command.Stderr, command.SysProcAttr = "/", log, &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return process{}, err
	}
	gateway := identify(command.Process.Pid)
	// The two programs have no common way to say that they are ready.
	for deadline := time.Now().Add(gatewayTimeout); gateway.alive() && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if routes, _ := os.ReadFile(keeper.file("net/route")); bytes.Contains(routes, []byte(gatewayLink+"\t00000000\t")) {
			return gateway, nil
		}
	}
	_, _ = command.Process.Kill(), command.Wait()
	said, _ := os.ReadFile(logFile)
	return process{}, errors.New(strings.ReplaceAll(strings.TrimSpace(string(said)), "\n", "; "))
}

// redirectResolver has the node ask the gateway if the host's name servers are all on its loopback, as
// systemd-resolved is. Only the node's own mount namespace sees the change.
func redirectResolver(nodeDir string) error {
	const hostFile = "/etc/resolv.conf"
	text, err := os.ReadFile(hostFile)
	if err != nil {
		return err
	}
	content := "nameserver " + gatewayResolver + "\n"
	for line := range strings.Lines(string(text)) {
		server, isServer := strings.CutPrefix(line, "nameserver")
		if address, _ := netip.ParseAddr(strings.TrimSpace(server)); isServer && address.Is4() && !address.IsLoopback() {
			return nil
		} else if !isServer {
			content += line
		}
	}
	own := filepath.Join(nodeDir, "resolv.conf")
	if err := os.WriteFile(own, []byte(content), 0o644); err != nil {
		return err
	}
	return os.NewSyscallError("mount "+hostFile, unix.Mount(own, hostFile, "", unix.MS_BIND, ""))
}
