//go:build unix

package test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// server is the program running in the foreground, with no node of its own.
type server struct {
	kubernetes.Interface
	process    *exec.Cmd
	kubeconfig string
}

func startServer(t *testing.T, dir string, flags ...string) *server {
	t.Helper()
	s := &server{kubeconfig: filepath.Join(dir, "kubeconfig")}
	s.process = exec.Command(os.Getenv(programVariable), append([]string{"up", "--dir", dir, "--listen", "127.0.0.1:0", "--runtime", "none"}, flags...)...)
	s.process.Stderr = t.Output()
	greeting, err := s.process.StdoutPipe()
	check(t, err)
	check(t, s.process.Start())
	t.Cleanup(s.kill)
	_, err = bufio.NewReader(greeting).ReadString('\n')
	check(t, err)
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig)
	check(t, err)
	config.QPS = -1
	s.Interface = kubernetes.NewForConfigOrDie(config)
	return s
}

// kill is kill -9.
func (s *server) kill() { _, _ = s.process.Process.Kill(), s.process.Wait() }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
