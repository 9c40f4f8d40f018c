// Package plugins is the kubelet's plugin registration: a driver puts a socket in a watched folder, is asked what it
// is, and is passed to the handler of its type.
package plugins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/pinnace-k8s/pinnace/internal/grpcsocket"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	// callTimeout bounds one step of a registration.
	callTimeout = 30 * time.Second
	// A plugin that hangs holds a worker, and must not hold up the others.
	workers = 64
)

// Plugin is one running instance of a driver.
type Plugin struct {
	Name string
	// Versions are those that the plugin says it supports.
	Versions []string
	// Conn leads to the plugin's service. The registry closes it once the plugin is gone.
	Conn *grpc.ClientConn

	dir     nodedir.Dir
	aliased bool
}

// Path returns a path in the node's folder as the plugin knows it: under the kubelet's folder, if that is where it
// said that its socket is.
func (p *Plugin) Path(onHost string) string {
	if p.aliased {
		return p.dir.Alias(onHost)
	}
	return onHost
}

// A Handler takes the plugins of one type. Calls for one name come one at a time.
type Handler interface {
	// Register makes this the instance to use for its name, in place of any other. The plugin is told of an error,
	// and offered again later.
	Register(ctx context.Context, plugin *Plugin) error
	// Deregister is called when the last instance of a name has died or removed its socket, but not when the agent stops.
	Deregister(ctx context.Context, name string)
}

// Config describes a registry.
type Config struct {
	Dir    nodedir.Dir
	Queues *queue.Group
	Log    *slog.Logger
	// Handlers are keyed by plugin type, such as "CSIPlugin".
	Handlers map[string]Handler
}

type registry struct {
	Config
	due *queue.Queue[string] // paths of sockets

	mu         sync.Mutex
	sockets    map[string]*instance
	drivers    map[driverKey]*driver
	complaints map[string]string // the last that was logged, by path
}

type driverKey struct{ kind, name string }

// driver has more than one instance during a rolling update.
type driver struct {
	handler Handler

	mu        sync.Mutex
	instances []*instance // the one in use is last
}

type instance struct {
	Plugin
	driver    *driver
	socket    fs.FileInfo
	registrar *grpc.ClientConn // stays open, so that its end tells of the plugin's death
	hangUp    context.CancelFunc
}

// Watch registers the plugins that are in the node's plugins_registry folder or come later, until ctx ends.
func Watch(ctx context.Context, config Config) error {
	r := &registry{Config: config, sockets: map[string]*instance{}, drivers: map[driverKey]*driver{}, complaints: map[string]string{}}
	r.due = queue.New(config.Queues.RealTime(), "node plugins", workers, r.sync)
	// The manifests of drivers require both folders to exist.
	root := config.Dir.Join("plugins_registry")
	if err := errors.Join(os.MkdirAll(root, 0o750), os.MkdirAll(config.Dir.Join("plugins"), 0o750)); err != nil {
		return err
	}
	return watchTree(ctx, root, r.due.Add, r.Log)
}

func (r *registry) sync(ctx context.Context, path string) error {
	socket, err := os.Stat(path)
	present := err == nil && socket.Mode().Type() == fs.ModeSocket
	r.mu.Lock()
	old := r.sockets[path]
	r.mu.Unlock()
	if old != nil && present && os.SameFile(old.socket, socket) && old.registrar.GetState() == connectivity.Ready {
		return nil
	}
	if old != nil {
		old.retire(ctx, r.Log)
	}
	var current *instance
	if err = nil; present {
		current, err = r.register(ctx, path, socket)
	}
	r.record(path, current, err)
	return err
}

func (r *registry) record(path string, current *instance, failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sockets[path] = current; current == nil {
		delete(r.sockets, path)
	}
	if failure == nil || status.Code(failure) == codes.Unavailable { // the socket of a plugin that is dead, or not listening yet
		delete(r.complaints, path)
	} else if r.complaints[path] != failure.Error() {
		r.complaints[path] = failure.Error()
		r.Log.Warn("cannot register a plugin, and will try again", "socket", path, "error", failure)
	}
}

func (r *registry) register(ctx context.Context, path string, socket fs.FileInfo) (*instance, error) {
	registrar, err := grpcsocket.Dial(path)
	if err != nil {
		return nil, err
	}
	alive, hangUp := context.WithCancel(ctx)
	context.AfterFunc(alive, func() { _ = registrar.Close() })
	i := &instance{socket: socket, registrar: registrar, hangUp: hangUp}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client := registration.NewRegistrationClient(registrar)
	info, err := client.GetInfo(call, &registration.InfoRequest{})
	if err != nil {
		hangUp()
		return nil, err
	}
	if err = r.identify(alive, i, info, path); err == nil {
		err = i.enlist(call)
	}
	if err != nil {
		_, _ = client.NotifyRegistrationStatus(call, &registration.RegistrationStatus{Error: err.Error()}) // it may exit on hearing this
		hangUp()
		return nil, err
	}
	if _, err := client.NotifyRegistrationStatus(call, &registration.RegistrationStatus{PluginRegistered: true}); err != nil {
		i.retire(ctx, r.Log)
		return nil, err
	}
	go func() {
		if registrar.WaitForStateChange(alive, connectivity.Ready) {
			r.due.Add(path)
		}
	}()
	return i, nil
}

// identify fills in what the plugin said of itself. The connection to its service lasts as long as alive.
func (r *registry) identify(alive context.Context, i *instance, info *registration.PluginInfo, path string) error {
	handler := r.Handlers[info.Type]
	if handler == nil {
		return fmt.Errorf("this node has no handler for plugin type %q", info.Type)
	}
	if info.Name == "" {
		return errors.New("the plugin has no name")
	}
	announced := strings.TrimPrefix(cmp.Or(info.Endpoint, path), "unix://")
	endpoint := r.Dir.Resolve(announced)
	conn, err := grpcsocket.Dial(endpoint)
	if err != nil {
		return err
	}
	context.AfterFunc(alive, func() { _ = conn.Close() })
	i.Plugin = Plugin{Name: info.Name, Versions: info.SupportedVersions, Conn: conn, dir: r.Dir, aliased: endpoint != announced}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := driverKey{info.Type, info.Name}
	if r.drivers[key] == nil {
		r.drivers[key] = &driver{handler: handler}
	}
	i.driver = r.drivers[key]
	return nil
}

func (i *instance) enlist(ctx context.Context) error {
	d := i.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.handler.Register(ctx, &i.Plugin); err != nil {
		return err
	}
	d.instances = append(d.instances, i)
	return nil
}

// retire passes the driver's work to the newest other instance that its handler accepts.
func (i *instance) retire(ctx context.Context, log *slog.Logger) {
	defer i.hangUp()
	d := i.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	inUse := d.instances[len(d.instances)-1] == i
	d.instances = slices.DeleteFunc(d.instances, func(other *instance) bool { return other == i })
	if !inUse || ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for place, other := range slices.Backward(d.instances) {
		err := d.handler.Register(ctx, &other.Plugin)
		if err == nil {
			d.instances = append(slices.Delete(d.instances, place, place+1), other)
			return
		}
		log.Warn("cannot return to an earlier instance of a plugin", "plugin", i.Name, "error", err)
	}
	d.handler.Deregister(ctx, i.Name)
}
