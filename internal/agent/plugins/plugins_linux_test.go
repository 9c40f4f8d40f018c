package plugins_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/agent/plugins"
	"github.com/pinnace-k8s/pinnace/internal/grpcsocket"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// journal is a handler that tells what it is asked.
type journal struct {
	dir   nodedir.Dir
	calls chan string
}

func (j journal) Register(ctx context.Context, plugin *plugins.Plugin) error {
	if plugin.Versions[0] == "ancient" {
		return errors.New("too old")
	}
	// The test's plugins answer this on their service's socket too.
	info, err := registration.NewRegistrationClient(plugin.Conn).GetInfo(ctx, &registration.InfoRequest{})
	if err == nil {
		j.calls <- "register " + plugin.Name + " " + info.SupportedVersions[0] + " " + plugin.Path(j.dir.Join("pods"))
	}
	return err
}

func (j journal) Deregister(_ context.Context, name string) { j.calls <- "deregister " + name }

type plugin struct {
	registration.UnimplementedRegistrationServer
	info     *registration.PluginInfo
	statuses chan string
	server   *grpc.Server
}

func (p *plugin) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return p.info, nil
}

func (p *plugin) NotifyRegistrationStatus(_ context.Context, status *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	if status.PluginRegistered {
		p.statuses <- "registered"
	} else {
		p.statuses <- status.Error
	}
	return &registration.RegistrationStatusResponse{}, nil
}

// startPlugin serves on socket, a path in plugins_registry, and on an endpoint that it announces as a pod would.
func startPlugin(t *testing.T, dir nodedir.Dir, socket, kind, version string) *plugin {
	t.Helper()
	endpoint := nodedir.Kubelet + "/plugins/" + version + ".sock"
	p := &plugin{
		info:     &registration.PluginInfo{Type: kind, Name: "gpu", Endpoint: endpoint, SupportedVersions: []string{version}},
		statuses: make(chan string, 100), server: grpc.NewServer(),
	}
	registration.RegisterRegistrationServer(p.server, p)
	t.Cleanup(p.server.Stop)
	for _, path := range []string{dir.Resolve(endpoint), dir.Join("plugins_registry", socket)} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		listener, err := grpcsocket.Listen(path)
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = p.server.Serve(listener) }()
	}
	return p
}

func expect(t *testing.T, from <-chan string, want string) {
	t.Helper()
	select {
	case got := <-from:
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	case <-time.After(time.Minute):
		t.Fatalf("got nothing, want %q", want)
	}
}

func watch(t *testing.T, dir nodedir.Dir, output io.Writer) <-chan string {
	t.Helper()
	log, handler := slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: slog.LevelDebug})), journal{dir, make(chan string, 100)}
	err := plugins.Watch(t.Context(), plugins.Config{
		Dir: dir, Queues: queue.NewGroup(t.Context(), clock.RealClock{}, log), Log: log, Handlers: map[string]plugins.Handler{"Test": handler},
	})
	if err != nil {
		t.Fatal(err)
	}
	return handler.calls
}

func TestPluginsComeAndGo(t *testing.T) {
	dir := nodedir.Dir(filepath.Join(t.TempDir(), strings.Repeat("long", 30)))
	first := startPlugin(t, dir, "gpu.sock", "Test", "v1")
	calls := watch(t, dir, io.Discard)
	expect(t, calls, "register gpu v1 /var/lib/kubelet/pods")
	expect(t, first.statuses, "registered")

	first.server.Stop() // as when it is killed, its socket stays
	expect(t, calls, "deregister gpu")
	second := startPlugin(t, dir, "gpu.sock", "Test", "v2")
	expect(t, calls, "register gpu v2 /var/lib/kubelet/pods")
	expect(t, second.statuses, "registered")

	third := startPlugin(t, dir, "new/folder/gpu.sock", "Test", "v3")
	expect(t, calls, "register gpu v3 /var/lib/kubelet/pods")
	expect(t, third.statuses, "registered")
	third.server.GracefulStop()
	expect(t, calls, "register gpu v2 /var/lib/kubelet/pods")

	if err := os.Remove(dir.Join("plugins_registry", "gpu.sock")); err != nil {
		t.Fatal(err)
	}
	expect(t, calls, "deregister gpu")
}

func TestPluginIsToldWhyItIsRefused(t *testing.T) {
	dir := nodedir.Dir(t.TempDir())
	watch(t, dir, io.Discard)
	expect(t, startPlugin(t, dir, "a.sock", "Test", "ancient").statuses, "too old")
	expect(t, startPlugin(t, dir, "b.sock", "Other", "v1").statuses, `this node has no handler for plugin type "Other"`)
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestOnlyALivingPluginDrawsAWarningAndOnlyOnce(t *testing.T) {
	dir, log := nodedir.Dir(t.TempDir()), make(logLines, 1000)
	startPlugin(t, dir, "refused.sock", "Test", "ancient")
	dead, err := grpcsocket.Listen(dir.Join("plugins_registry", "dead.sock"))
	if err != nil {
		t.Fatal(err)
	}
	dead.Close()
	watch(t, dir, log)
	var all string
	for strings.Count(all, "dead.sock error=") < 4 || strings.Count(all, "refused.sock error=") < 4 { // The queue logs each try.
		select {
		case line := <-log:
			all += line
		case <-time.After(time.Minute):
			t.Fatalf("the sockets are not tried again:\n%s", all)
		}
	}
	if warnings := regexp.MustCompile(`level=WARN.*`).FindAllString(all, -1); len(warnings) != 1 || !strings.Contains(warnings[0], "refused.sock") {
		t.Errorf("want one warning, about refused.sock:\n%s", all)
	}
}
