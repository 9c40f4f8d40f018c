// Package etcdtest runs real etcd on loopback, as processes that a test can kill.
package etcdtest

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// ProgramVariable names an etcd program. Without it, the one of etcd's Go module is built.
const ProgramVariable = "PINNACE_TEST_ETCD_PROGRAM"

// Program returns the path of an etcd program.
var Program = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(ProgramVariable); path != "" {
		return path, nil
	}
	var complaints strings.Builder
	build := exec.Command("go", "tool", "-n", "go.etcd.io/etcd/server/v3")
	build.Stderr = &complaints
	path, err := build.Output()
	if err != nil {
		return "", fmt.Errorf("building etcd: %w\n%s", err, &complaints)
	}
	return strings.TrimSpace(string(path)), nil
})

// Options describe an etcd cluster. The zero value is one member without TLS, that does not sync its disk.
type Options struct {
	Members int
	// CAFile, CertFile and KeyFile turn on TLS, and make the members ask for a client certificate.
	CAFile, CertFile, KeyFile string
	// Sync makes writes wait for the disk, as in production.
	Sync bool
	// Host is the address at which the members serve clients. Empty means loopback.
	Host string
}

// Member is one etcd process.
type Member struct {
	// Address is where it serves clients, and URL the same with its scheme.
	Address, URL string
	// Dir holds its data.
	Dir string

	t       testing.TB
	args    []string
	process *exec.Cmd
}

// Start starts the members, which the test's clean-up stops. They take a moment to answer, and Pinnace waits for that.
func Start(t testing.TB, options Options) []*Member {
	t.Helper()
	members, scheme := make([]*Member, cmp.Or(options.Members, 1)), "http://"
	shared := []string{"--log-level=error", fmt.Sprint("--unsafe-no-fsync=", !options.Sync)}
	if options.CAFile != "" {
		scheme = "https://"
		shared = append(shared, "--client-cert-auth", "--trusted-ca-file="+options.CAFile, "--cert-file="+options.CertFile, "--key-file="+options.KeyFile)
	}
	addresses := FreeAddresses(t, 2*len(members))
	var peers []string
	for i := range members {
		if options.Host != "" {
			_, port, _ := net.SplitHostPort(addresses[2*i])
			addresses[2*i] = net.JoinHostPort(options.Host, port)
		}
		m := &Member{t: t, Address: addresses[2*i], URL: scheme + addresses[2*i], Dir: filepath.Join(t.TempDir(), "etcd")}
		name, peer := fmt.Sprint("member-", i), "http://"+addresses[2*i+1]
		m.args = append([]string{
			"--name=" + name, "--data-dir=" + m.Dir, "--listen-client-urls=" + m.URL, "--advertise-client-urls=" + m.URL,
			"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer,
		}, shared...)
		members[i], peers = m, append(peers, name+"="+peer)
	}
	for _, m := range members {
		m.args = append(m.args, "--initial-cluster="+strings.Join(peers, ","))
		t.Cleanup(m.Kill)
		m.Start()
	}
	return members
}

// URLs are the members' client URLs.
func URLs(members []*Member) []string {
	var urls []string
	for _, m := range members {
		urls = append(urls, m.URL)
	}
	return urls
}

// Start starts a member again, with the data that it has.
func (m *Member) Start() {
	m.t.Helper()
	path, err := Program()
	if err != nil {
		m.t.Fatal(err)
	}
	process := exec.Command(path, m.args...)
	process.Stderr = m.t.Output()
	if err := process.Start(); err != nil {
		m.t.Fatal(err)
	}
	m.process = process
}

// Kill is kill -9.
func (m *Member) Kill() {
	if m.process != nil {
		_, _ = m.process.Process.Kill(), m.process.Wait() // the wait reports the kill
		m.process = nil
	}
}
