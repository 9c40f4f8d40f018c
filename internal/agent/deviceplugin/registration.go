package deviceplugin

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/agent/plugins"
	"github.com/pinnace-k8s/pinnace/internal/grpcsocket"
)

// endpoint is a running plugin.
type endpoint struct {
	api.DevicePluginClient
	options *api.DevicePluginOptions
	hangUp  context.CancelFunc
}

// serve first removes all sockets, which is how running plugins learn that they must register again.
func (m *Manager) serve(ctx context.Context) error {
	folder := m.dir.Resolve(api.DevicePluginPath)
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Type() == fs.ModeSocket {
			_ = os.Remove(filepath.Join(folder, entry.Name())) // its plugin may have been first
		}
	}
	listener, err := grpcsocket.Listen(m.dir.Resolve(api.KubeletSocket))
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	api.RegisterRegistrationServer(server, registrar{manager: m, folder: folder})
	context.AfterFunc(ctx, server.Stop)
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	return nil
}

type registrar struct {
	api.UnimplementedRegistrationServer
	manager *Manager
	folder  string
}

func (r registrar) Register(ctx context.Context, request *api.RegisterRequest) (*api.Empty, error) {
	if !filepath.IsLocal(request.Endpoint) {
		return nil, fmt.Errorf("the endpoint %q must be the name of a socket in %s", request.Endpoint, api.DevicePluginPath)
	}
	conn, err := grpcsocket.Dial(filepath.Join(r.folder, request.Endpoint))
	if err != nil {
		return nil, err
	}
	err = r.manager.connect(ctx, request.ResourceName, []string{request.Version}, conn, func() { _ = conn.Close() })
	if err != nil {
		r.manager.node.Log.Warn("cannot register a device plugin", "resource", request.ResourceName, "error", err)
	}
	return &api.Empty{}, err
}

// Register connects to a plugin from plugins_registry, whose name is that of its resource.
func (m *Manager) Register(ctx context.Context, plugin *plugins.Plugin) error {
	return m.connect(ctx, plugin.Name, plugin.Versions, plugin.Conn, func() {})
}

// Deregister has nothing to do: the registry closes the connection, which ends the plugin's stream.
func (m *Manager) Deregister(context.Context, string) {}

func checkPlugin(resource string, versions []string) error {
	if !slices.Contains(versions, api.Version) {
		return fmt.Errorf("requested API version %q is not supported by kubelet. Supported version is %q", strings.Join(versions, ","), api.Version)
	}
	if !strings.Contains(resource, "/") || strings.Contains(resource, corev1.ResourceDefaultNamespacePrefix) ||
		strings.HasPrefix(resource, corev1.DefaultResourceRequestsPrefix) || validation.IsQualifiedName(corev1.DefaultResourceRequestsPrefix+resource) != nil {
		return fmt.Errorf("the ResourceName %q is invalid: use one such as example.com/gpu", resource)
	}
	return nil
}

// connect makes a plugin the one for its resource. It calls release once it has no more use for the connection.
func (m *Manager) connect(ctx context.Context, resource string, versions []string, conn *grpc.ClientConn, release func()) (err error) {
	alive, hangUp := context.WithCancel(m.life)
	context.AfterFunc(alive, release)
	defer func() {
		if err != nil {
			hangUp()
		}
	}()
	if err := checkPlugin(resource, versions); err != nil {
		return err
	}
	e := &endpoint{DevicePluginClient: api.NewDevicePluginClient(conn), hangUp: hangUp}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if e.options, err = e.GetDevicePluginOptions(ctx, &api.Empty{}, grpc.WaitForReady(true)); err != nil {
		return fmt.Errorf("failed to get device plugin options: %w", err)
	}
	stream, err := e.ListAndWatch(alive, &api.Empty{})
	if err != nil {
		return fmt.Errorf("failed to list devices: %w", err)
	}
	name := corev1.ResourceName(resource)
	if err := m.adopt(name, e); err != nil {
		return err
	}
	go m.follow(name, e, stream)
	return nil
}

func (m *Manager) adopt(name corev1.ResourceName, e *endpoint) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pools[name] == nil {
		m.pools[name] = newPool()
	}
	p := m.pools[name]
	p.expired = false
	if err := m.save(m.grants); err != nil {
		return err
	}
	if p.plugin != nil {
		p.plugin.hangUp()
	}
	p.plugin = e
	return nil
}

// follow keeps the pool as the plugin lists it, until the plugin is gone or replaced.
func (m *Manager) follow(name corev1.ResourceName, e *endpoint, stream api.DevicePlugin_ListAndWatchClient) {
	defer e.hangUp()
	for {
		list, err := stream.Recv()
		if m.life.Err() != nil || !m.note(name, e, list) {
			return
		}
		m.node.Redescribe()
		if err != nil {
			m.node.Log.Warn("a device plugin is gone, and its devices count as unhealthy", "resource", name, "error", err)
			return
		}
		m.changed()
	}
}

// note takes a nil list for the plugin's end. It reports whether the plugin was the current one.
func (m *Manager) note(name corev1.ResourceName, e *endpoint, list *api.ListAndWatchResponse) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.pools[name]
	if p.plugin != e {
		return false
	}
	if list == nil {
		p.plugin = nil
		for id := range p.healthy {
			p.healthy[id] = false
		}
		m.expiries.AddAfter(name, absenceGrace)
		return true
	}
	p.healthy = map[string]bool{}
	for _, device := range list.Devices {
		p.healthy[device.ID] = device.Health == api.Healthy
	}
	return true
}
