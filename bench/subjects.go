package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace/internal/reference"
)

// subject is a running control plane with its data on disk and no nodes.
type subject struct {
	config *rest.Config
	pids   []int
	stop   func()
	wait   func() // until Pinnace has ended
}

// starter starts a subject in an empty folder, and returns once its API answers. Its stop is set even on an error.
type starter func(ctx context.Context, dir string) (subject, error)

func pinnaceStarter(program string, flags ...string) starter {
	return func(ctx context.Context, dir string) (subject, error) {
		s := subject{stop: func() {}}
		server := exec.CommandContext(ctx, program, append([]string{"up", "--dir", dir, "--listen", "127.0.0.1:0", "--runtime", "none", "--log-level", "warn"}, flags...)...)
		server.Stderr = os.Stderr
		greeting, err := server.StdoutPipe()
		if err == nil {
			err = server.Start()
		}
		if err != nil {
			return s, err
		}
		s.pids = []int{server.Process.Pid}
		s.stop = func() { _, _ = server.Process.Kill(), server.Wait() } // the wait reports the kill
		s.wait = func() { _ = server.Wait() }
		if _, err := bufio.NewReader(greeting).ReadString('\n'); err != nil {
			return s, errors.New("pinnace did not start")
		}
		s.config, err = clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "kubeconfig"))
		return s, err
	}
}

func referenceStarter(bin string) starter {
	return func(ctx context.Context, dir string) (subject, error) {
		programs := &reference.Programs{Bin: bin, Dir: dir}
		config, err := programs.StartAPI(ctx)
		if err == nil {
			err = programs.StartControllers(programs.Kubeconfig(), "--leader-elect=false")
		}
		return subject{config: config, pids: programs.PIDs(), stop: programs.Stop}, err
	}
}

// launch is a subject in a folder of its own.
type launch struct {
	subject
	clients
	dir   string
	began time.Time
}

// afresh starts a subject in an empty folder, for the length of one scenario.
func afresh(ctx context.Context, start starter, limit time.Duration, run func(context.Context, *launch) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	dir, err := os.MkdirTemp("", "pinnace-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	l := &launch{dir: dir}
	err = l.start(ctx, start)
	defer func() { l.stop() }()
	if err != nil {
		return err
	}
	return run(ctx, l)
}

func (l *launch) start(ctx context.Context, start starter) (err error) {
	l.began = time.Now()
	if l.subject, err = start(ctx, l.dir); err != nil {
		return err
	}
	l.config.QPS, l.config.ContentType = -1, runtime.ContentTypeJSON
	l.clients = clients{kubernetes.NewForConfigOrDie(l.config), metadata.NewForConfigOrDie(l.config)}
	return nil
}
