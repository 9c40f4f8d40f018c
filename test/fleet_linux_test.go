package test

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/vishvananda/netlink"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/store/etcd/etcdtest"
)

// TestFleet runs management clusters whose machines have real containers.
func TestFleet(t *testing.T) { runFleetScripts(t, "testdata/fleet") }

func TestFleetUpgrade(t *testing.T) {
	if os.Getenv("PINNACE_TEST_FLEET") == "" {
		t.Skip("run by make test-fleet")
	}
	runFleetScripts(t, "testdata/fleetupgrade")
}

func runFleetScripts(t *testing.T, dir string) {
	isolateEach(t, scriptsIn(t, dir), func(t *testing.T, script string) {
		params, hosts := nodeParams(t, script, nil), &lan{}
		var guest visitor
		maps.Copy(params.Cmds, map[string]func(*testscript.TestScript, bool, []string){
			"lan":  func(*testscript.TestScript, bool, []string) { *hosts = *newLAN(t) },
			"host": hosts.add, "cloud-init": hosts.cloudInit, "programs": programs, "keep-answering": guest.persist, "stop-asking": guest.finish,
		})
		testscript.Run(t, params)
	})
}

// programs NAME... leaves only pinnace, kubectl, runc and these on the script's PATH.
func programs(ts *testscript.TestScript, _ bool, names []string) {
	dir := ts.MkAbs("programs")
	ts.Check(os.Mkdir(dir, 0o755))
	for _, name := range append(names, "kubectl", "runc") {
		find := func() (string, error) { return exec.LookPath(name) }
		if name == "etcd" {
			find = etcdtest.Program
		}
		path, err := find()
		ts.Check(err)
		ts.Check(os.Symlink(path, filepath.Join(dir, name)))
	}
	ts.Check(os.Symlink(os.Getenv(programVariable), filepath.Join(dir, "pinnace")))
	ts.Setenv("PATH", dir)
}

// cloud-init HOST FILE does with bootstrap data what a cloud's machine would. The host's folder is its /var/lib/pinnace.
func (l *lan) cloudInit(ts *testscript.TestScript, _ bool, args []string) {
	var data struct {
		Files    []struct{ Path, Content string } `json:"write_files"`
		Commands [][]string                       `json:"runcmd"`
	}
	text, isCloudConfig := strings.CutPrefix(ts.ReadFile(args[1]), "#cloud-config\n")
	ts.Check(yaml.Unmarshal([]byte(strings.ReplaceAll(text, "/var/lib/pinnace", ts.MkAbs(args[0]))), &data))
	if !isCloudConfig || len(data.Commands) == 0 {
		ts.Fatalf("cloud-init would run nothing")
	}
	ts.Check(l.enter(args[0], func() error { return netlink.RouteAdd(&netlink.Route{Gw: net.ParseIP(operatorAddress)}) }))
	for _, file := range data.Files {
		ts.Check(os.MkdirAll(filepath.Dir(file.Path), 0o700))
		ts.Check(os.WriteFile(file.Path, []byte(file.Content), 0o600))
	}
	for _, command := range data.Commands {
		l.run(ts, false, append([]string{args[0]}, command...))
	}
}

// keep-answering PATTERN URL is keep-fetching through a cluster's endpoint. A request that is under way when that moves
// to another server is cut off, so only two failures in a row count.
func (v *visitor) persist(ts *testscript.TestScript, _ bool, args []string) {
	ctx, stop := context.WithCancel(context.Background())
	ts.Defer(stop)
	v.stop, v.failure = stop, make(chan error, 1)
	go func() {
		var failure error
		_ = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) {
			if first := checkPage(args[0], args[1]); first != nil && checkPage(args[0], args[1]) != nil {
				failure = fmt.Errorf("at %s: %w", time.Now().Format(time.StampMilli), first)
			}
			return failure != nil, nil
		})
		v.failure <- failure
	}()
}
