package local

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/fleet/boot"
)

const (
	etcdClientPort, etcdPeerPort = 2379, 2380
	// etcdPause is the least time between two starts, so that an etcd that cannot start does not spin.
	etcdPause = time.Second
)

func (s *site) etcdFile(name string) string { return filepath.Join(s.dir, "etcd", name) }

func (s *site) etcdURL(port uint16) string {
	return "https://" + netip.AddrPortFrom(s.gateway, port).String()
}

// etcdMark is etcd's first argument, by which its process is found.
func (s *site) etcdMark() string { return "--data-dir=" + s.etcdFile("data") }

// hasEtcd reports whether the cluster keeps its objects there, which is settled before it has a machine.
func (s *site) hasEtcd() bool {
	_, err := os.Stat(s.etcdFile(""))
	return err == nil
}

func findEtcd() (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), "etcd")); err == nil {
			return path, nil
		}
	}
	return exec.LookPath("etcd")
}

// keepEtcd needs mu.
func (s *site) keepEtcd(ctx context.Context, ended func()) error {
	if s.etcdRuns {
		return nil
	}
	program, missing := findEtcd()
	if machines, err := namesIn(s.machineDir("")); err != nil || !s.hasEtcd() && (missing != nil || len(machines) > 0) {
		return err
	}
	pid := findProcess(s.etcdMark())
	if pid == 0 {
		if missing != nil {
			return errors.New("the cluster's objects are in etcd, whose program is gone: put `etcd` beside pinnace or on its PATH")
		}
		if time.Since(s.etcdStarted) < etcdPause {
			return fmt.Errorf("etcd has ended as soon as it started: see %s", s.etcdFile("etcd.log"))
		}
		var err error
		if pid, err = s.startEtcd(program); err != nil {
			return fmt.Errorf("cannot start etcd: %w", err)
		}
		s.etcdStarted = time.Now()
	}
	err := s.onExit(ctx, pid, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.etcdRuns = false
		ended()
	})
	s.etcdRuns = err == nil
	return err
}

// startEtcd listens on the bridge, where pods can connect too, so both ports ask for a certificate.
func (s *site) startEtcd(program string) (pid int, err error) {
	if err := os.MkdirAll(s.etcdFile(""), 0o700); err != nil {
		return 0, err
	}
	if err := s.certifyEtcd(); err != nil {
		return 0, err
	}
	log, err := os.OpenFile(s.etcdFile("etcd.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	clients, peers := s.etcdURL(etcdClientPort), s.etcdURL(etcdPeerPort)
	args := boot.Args{s.etcdMark()}.With("log-level", "warn").With("listen-client-urls", clients).With("advertise-client-urls", clients).
		With("listen-peer-urls", peers).With("initial-advertise-peer-urls", peers).With("initial-cluster", "default="+peers)
	for _, side := range []string{"", "peer-"} {
		args = args.With(side+"client-cert-auth", "true").With(side+"trusted-ca-file", s.etcdFile("etcd-ca.crt")).
			With(side+"cert-file", s.etcdFile("server.crt")).With(side+"key-file", s.etcdFile("server.key"))
	}
	command := exec.Command(program, args...)
	command.Env, command.Stderr, command.SysProcAttr = environment(), log, &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return 0, err
	}
	pid = command.Process.Pid
	return pid, command.Process.Release()
}

func (s *site) certifyEtcd() error {
	authority, err := pki.LoadAuthority(s.etcdFile(""), "etcd-ca")
	if err != nil {
		return err
	}
	key, err := pki.LoadKey(s.etcdFile(""), "server")
	if err != nil {
		return err
	}
	request := &x509.CertificateRequest{PublicKey: key.Public(), IPAddresses: []net.IP{s.gateway.AsSlice()}}
	request.Subject.CommonName = "etcd"
	certificate, err := authority.Sign(request, x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}, 0)
	if err != nil {
		return err
	}
	return durable.WriteFile(s.etcdFile("server.crt"), certificate)
}

// withEtcd gives a server its own certificate for etcd.
func (s *site) withEtcd(args boot.Args, dir string) (boot.Args, error) {
	authority, err := pki.LoadAuthority(s.etcdFile(""), "etcd-ca")
	if err != nil {
		return nil, err
	}
	credentials, err := authority.IssueClient(filepath.Base(dir))
	if err != nil {
		return nil, err
	}
	certificate, key := filepath.Join(dir, "pki", "etcd-client.crt"), filepath.Join(dir, "pki", "etcd-client.key")
	args = args.With("store", "etcd").With("etcd-servers", s.etcdURL(etcdClientPort)).
		With("etcd-cafile", s.etcdFile("etcd-ca.crt")).With("etcd-certfile", certificate).With("etcd-keyfile", key)
	return args, errors.Join(durable.WriteFile(certificate, credentials.Certificate), durable.WriteFile(key, credentials.Key))
}

// stopEtcd kills it, which loses nothing that it has acknowledged.
func (s *site) stopEtcd(ctx context.Context) error {
	pid := findProcess(s.etcdMark())
	if pid == 0 {
		return nil
	}
	ended := make(chan struct{})
	if err := errors.Join(s.onExit(ctx, pid, func() { close(ended) }), unix.Kill(pid, unix.SIGKILL)); err != nil {
		return err
	}
	select {
	case <-ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
