//go:build unix

package test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace/internal/store/etcd/etcdtest"
)

// etcdServer is the program as one of several servers. It comes back at the same address.
type etcdServer struct {
	kubernetes.Interface
	t       *testing.T
	dir     string
	flags   []string
	config  *rest.Config
	process *exec.Cmd

	mu     sync.Mutex
	output bytes.Buffer // of the latest start
}

// secretFlag returns the flag for a new secret.
func secretFlag(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(path, []byte(rand.Text()+rand.Text()), 0o600))
	return "--cluster-secret-file=" + path
}

func onEtcd(urls ...string) []string {
	return []string{"--store=etcd", "--etcd-servers=" + strings.Join(urls, ",")}
}

func newEtcdServer(t *testing.T, flags ...string) *etcdServer {
	s := &etcdServer{t: t, dir: t.TempDir(), flags: append([]string{"--listen=" + etcdtest.FreeAddresses(t, 1)[0]}, flags...)}
	t.Cleanup(func() { s.stop(syscall.SIGKILL) })
	return s
}

func (s *etcdServer) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output.Write(text)
}

func (s *etcdServer) said() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output.String()
}

func (s *etcdServer) command(args ...string) *exec.Cmd {
	return exec.Command(os.Getenv(programVariable), append(args, "--dir", s.dir)...)
}

func (s *etcdServer) up() *exec.Cmd {
	return s.command(append([]string{"up", "--runtime=none"}, s.flags...)...)
}

// startAll starts the servers at one moment, and returns once all are up.
func startAll(servers ...*etcdServer) {
	for _, s := range servers {
		s.output.Reset()
		s.process = s.up()
		s.process.Stdout, s.process.Stderr = s, io.MultiWriter(s, s.t.Output())
		check(s.t, s.process.Start())
	}
	for _, s := range servers {
		s.t.Helper()
		waitUntil(s.t, func() error { return expectPart(s.said(), "Ctrl-C stops it") })
		if s.config == nil {
			var err error
			s.config, err = clientcmd.BuildConfigFromFlags("", filepath.Join(s.dir, "kubeconfig"))
			check(s.t, err)
			s.config.QPS = -1
			s.Interface = kubernetes.NewForConfigOrDie(s.config)
		}
	}
}

func (s *etcdServer) stop(signal syscall.Signal) {
	if s.process != nil {
		_, _ = s.process.Process.Signal(signal), s.process.Wait() // the wait reports the signal
		s.process = nil
	}
}

func (s *etcdServer) leads() bool {
	log := s.said()
	return s.process != nil && strings.LastIndex(log, "this server leads") > strings.LastIndex(log, "no longer leads")
}

func (s *etcdServer) ready() error {
	return s.Discovery().RESTClient().Get().AbsPath("/readyz").Do(s.t.Context()).Error()
}

// leaderOf waits until exactly one of the servers leads.
func leaderOf(t *testing.T, servers ...*etcdServer) (leader *etcdServer, others []*etcdServer) {
	t.Helper()
	waitUntil(t, func() error {
		others = nil
		for _, s := range servers {
			if s.leads() {
				leader = s
			} else {
				others = append(others, s)
			}
		}
		return expectSame([]int{len(servers) - len(others)}, []int{1})
	})
	return leader, others
}

func waitUntil(t *testing.T, holds func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		last = holds()
		return last == nil, nil
	}) != nil {
		t.Fatalf("waited in vain: %v", last)
	}
}

func expectPart(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("%q is missing from %q", part, text)
	}
	return nil
}

func expectSame[T comparable](got, want []T) error {
	if !slices.Equal(got, want) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}
