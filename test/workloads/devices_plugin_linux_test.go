package workloads

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/deviceplugin"
	"github.com/pinnace-k8s/pinnace/internal/agent/plugins"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/grpcsocket"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// watchedPlugin is a device plugin with one device, which registers through plugins_registry.
type watchedPlugin struct {
	pluginapi.UnimplementedDevicePluginServer
	registration.UnimplementedRegistrationServer
}

func (watchedPlugin) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.DevicePlugin, Name: "example.com/fpga", SupportedVersions: []string{pluginapi.Version}}, nil
}

func (watchedPlugin) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (watchedPlugin) GetDevicePluginOptions(context.Context, *pluginapi.Empty) (*pluginapi.DevicePluginOptions, error) {
	return &pluginapi.DevicePluginOptions{}, nil
}

func (watchedPlugin) ListAndWatch(_ *pluginapi.Empty, stream pluginapi.DevicePlugin_ListAndWatchServer) error {
	err := stream.Send(&pluginapi.ListAndWatchResponse{Devices: []*pluginapi.Device{{ID: "a", Health: pluginapi.Healthy}}})
	<-stream.Context().Done()
	return err
}

func TestDevicesOfADeadPluginStopCountingAfterFiveMinutes(t *testing.T) {
	t.Parallel()
	dir, clock, log := nodedir.Dir(t.TempDir()), clocktesting.NewFakeClock(time.Now()), slog.New(slog.DiscardHandler)
	queues := queue.NewGroup(t.Context(), clock, log)
	t.Cleanup(func() { <-queues.Idle() })
	manager, err := deviceplugin.Open(dir)
	succeed(t, err)
	succeed(t, manager.Start(t.Context(), agent.Facilities{Queues: queues, Log: log, Redescribe: func() {}}))
	succeed(t, plugins.Watch(t.Context(), plugins.Config{Dir: dir, Queues: queues, Log: log, Handlers: map[string]plugins.Handler{registration.DevicePlugin: manager}}))
	want := func(amounts string) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			capacity, allocatable := corev1.ResourceList{}, corev1.ResourceList{}
			manager.Describe(capacity, allocatable)
			if got := fmt.Sprint(allocatable.Name("example.com/fpga", ""), " of ", capacity.Name("example.com/fpga", "")); got != amounts {
				return fmt.Errorf("got %s, want %s", got, amounts)
			}
			return nil
		})
	}

	listener, err := grpcsocket.Listen(dir.Join("plugins_registry", "fpga.sock"))
	succeed(t, err)
	server := grpc.NewServer()
	pluginapi.RegisterDevicePluginServer(server, watchedPlugin{})
	registration.RegisterRegistrationServer(server, watchedPlugin{})
	go func() { _ = server.Serve(listener) }()
	want("1 of 1")
	server.Stop()
	want("0 of 1")
	clock.Step(5 * time.Minute)
	want("0 of 0")
}

func TestUnreadableRecordOfDevicesIsNotTakenForNone(t *testing.T) {
	t.Parallel()
	for content, cure := range map[string]string{`{"format": 1, "da`: "is damaged", `{"format": 2, "data": 7}`: "use the version that wrote it"} {
		dir := nodedir.Dir(t.TempDir())
		succeed(t, os.WriteFile(dir.Join("granted-devices.json"), []byte(content), 0o600))
		if _, err := deviceplugin.Open(dir); err == nil || !strings.Contains(err.Error(), cure) {
			t.Errorf("%s: got %v, want %q", content, err, cure)
		}
	}
}
