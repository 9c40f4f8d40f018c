package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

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

// megabytes is the proportional set size of the subject's processes, in units of a million bytes.
func (s subject) megabytes() (total float64, err error) {
	for _, pid := range s.pids {
		summary, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		if err != nil {
			return 0, fmt.Errorf("memory can be measured only on Linux: %w", err)
		}
		_, line, _ := strings.Cut(string(summary), "\nPss:")
		var kibibytes float64
		if _, err := fmt.Sscan(line, &kibibytes); err != nil {
			return 0, err
		}
		total += kibibytes * 1024 / 1e6
	}
	return total, nil
}
