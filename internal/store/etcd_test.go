package store_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/encryption"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd/etcdtest"
)

// server is a store on etcd.
type server struct {
	*store.Store
	client   *etcd.Client
	replaced chan struct{}
}

func startEtcd(t testing.TB) *etcdtest.Member { return etcdtest.Start(t, etcdtest.Options{})[0] }

func at(urls ...string) etcd.Config { return etcd.Config{Servers: urls} }

func connect(t testing.TB, config etcd.Config) *etcd.Client {
	t.Helper()
	client := must(etcd.Connect(t.Context(), config))(t)
	t.Cleanup(func() { client.Close() })
	return client
}

func tryServer(t testing.TB, config etcd.Config, keys encryption.Config, options store.Options) (s server, err error) {
	s = server{client: connect(t, config), replaced: make(chan struct{})}
	options.New = func(schema.GroupVersionKind) object.Object { return &corev1.ConfigMap{} }
	backend := must(s.client.Open(t.Context(), keys, func() { close(s.replaced) }))(t)
	if s.Store, err = store.OpenShared(t.Context(), backend, options); err == nil {
		t.Cleanup(func() { s.Close() })
	}
	return s, err
}

func openServer(t testing.TB, config etcd.Config) server {
	t.Helper()
	return must(tryServer(t, config, encryption.Config{}, store.Options{}))(t)
}

// linkedServer reaches etcd through a link that the test can cut.
func linkedServer(t *testing.T, member *etcdtest.Member) (server, *etcdtest.Link) {
	link := etcdtest.NewLink(t, member.Address)
	return openServer(t, at("http://"+link.Address)), link
}

func rawClient(t *testing.T, member *etcdtest.Member) *clientv3.Client {
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{member.URL}}))(t)
	t.Cleanup(func() { client.Close() })
	return client
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatalf("waited in vain until %s", what)
	}
}

func (s server) catchUp(t *testing.T) {
	t.Helper()
	until(t, "the store has caught up", func() bool { return s.CatchUp(t.Context()) == nil })
}

// deaf is a backend that hears of no write until the test lets it, or until one of its own has been refused.
type deaf struct {
	store.SharedBackend
	hearing chan struct{}
	hear    func()
}

func (d deaf) Follow(ctx context.Context, report func(*store.Record) error) error {
	select {
	case <-d.hearing:
	case <-ctx.Done():
	}
	return d.SharedBackend.Follow(ctx, report)
}

func (d deaf) Swap(ctx context.Context, swap *store.Swap) (int64, bool, error) {
	defer d.hear()
	return d.SharedBackend.Swap(ctx, swap)
}

// Latest keeps the store from noticing that it lags.
func (d deaf) Latest(ctx context.Context) (int64, error) {
	select {
	case <-d.hearing:
	case <-ctx.Done():
	}
	return d.SharedBackend.Latest(ctx)
}

func wrappedServer(t *testing.T, config etcd.Config, wrap func(store.SharedBackend) store.SharedBackend) server {
	s := server{client: connect(t, config)}
	backend := wrap(must(s.client.Open(t.Context(), encryption.Config{}, func() {}))(t))
	s.Store = must(store.OpenShared(t.Context(), backend, store.Options{New: func(schema.GroupVersionKind) object.Object { return &corev1.ConfigMap{} }}))(t)
	t.Cleanup(func() { s.Close() })
	return s
}

func laggingServer(t *testing.T, config etcd.Config) (s server, hear func()) {
	hearing := make(chan struct{})
	hear = sync.OnceFunc(func() { close(hearing) })
	return wrappedServer(t, config, func(backend store.SharedBackend) store.SharedBackend { return deaf{backend, hearing, hear} }), hear
}

func TestEtcdRefusesWhatALaggingServerWouldAllow(t *testing.T) {
	t.Parallel()
	member, x, y := startEtcd(t), key("a", "x"), key("a", "y")
	var manyPorts []string
	for port := range 300 {
		manyPorts = append(manyPorts, fmt.Sprint("port/", port))
	}
	inTurn := func(s server, k store.Key) store.Write {
		w := write(k, "", nil)
		w.Conditions = store.Conditions{Turn: "quota", Since: s.Revision()}
		return w
	}
	old := key("a", "old")
	for name, test := range map[string]struct {
		first, second func(server) store.Write
		want          error
	}{
		"create":           {func(server) store.Write { return write(x, "1", nil) }, func(server) store.Write { return write(x, "2", nil) }, store.ErrConflict},
		"update":           {func(s server) store.Write { return write(old, "1", s.Get(old)) }, func(s server) store.Write { return write(old, "2", s.Get(old)) }, store.ErrConflict},
		"allocation":       {func(server) store.Write { return write(x, "", nil, "port/7") }, func(server) store.Write { return write(y, "", nil, "port/7") }, store.ErrAllocated},
		"many allocations": {func(server) store.Write { return write(x, "", nil, "port/7") }, func(server) store.Write { return write(y, "", nil, manyPorts...) }, store.ErrAllocated},
		"one of many":      {func(server) store.Write { return write(x, "", nil, manyPorts...) }, func(server) store.Write { return write(y, "", nil, "port/299") }, store.ErrAllocated},
		"turn":             {func(s server) store.Write { return inTurn(s, x) }, func(s server) store.Write { return inTurn(s, y) }, store.ErrOvertaken},
	} {
		t.Run(name, func(t *testing.T) {
			config := etcd.Config{Servers: []string{member.URL}, Prefix: name}
			ahead := openServer(t, config)
			set(t, ahead.Store, old, "0")
			behind, _ := laggingServer(t, config)
			first := test.first(ahead)
			must(ahead.Put(first))(t)
			if _, err := behind.Put(test.second(behind)); !errors.Is(err, test.want) || behind.Revision() != ahead.Revision() {
				t.Fatalf("got %v at revision %d, want %v at %d", err, behind.Revision(), test.want, ahead.Revision())
			}
			must(behind.Delete(first.Key, behind.Get(first.Key)))(t)
			must(behind.Put(test.second(behind)))(t)
		})
	}
}

func TestACompactedWatchIsMadeUpFor(t *testing.T) {
	t.Parallel()
	member := startEtcd(t)
	ahead := openServer(t, at(member.URL))
	create := func(name, uid string, allocations ...string) {
		w := write(key("a", name), uid, nil, allocations...)
		w.Object.SetUID(types.UID(uid))
		must(ahead.Put(w))(t)
	}
	for _, name := range []string{"kept", "deleted", "reborn"} {
		create(name, "1")
	}
	must(ahead.Put(write(key("a", "changed"), "1", nil, "port/1")))(t)
	behind, hear := laggingServer(t, at(member.URL))
	var heard []string
	behind.Subscribe(t.Context(), configMaps, func(old, current object.Object) {
		heard = append(heard, fmt.Sprint(cmp.Or(old, current).GetName(), " ", old != nil, current != nil))
	})
	watcher := behind.Watch(configMaps, behind.Revision())
	_, woken, _ := watcher.Poll()
	heard = nil

	set(t, ahead.Store, key("a", "changed"), "2")
	for _, name := range []string{"deleted", "reborn"} {
		must(ahead.Delete(key("a", name), ahead.Get(key("a", name))))(t)
	}
	create("reborn", "2")
	create("added", "2", "port/1")
	set(t, ahead.Store, key("a", "changed"), "3")
	compacting, stop := context.WithCancel(t.Context())
	go ahead.client.KeepCompacted(compacting, 10*time.Millisecond, func(err error) { t.Error(err) })
	raw := rawClient(t, member)
	until(t, "etcd is compacted", func() bool {
		_, err := raw.Get(t.Context(), "any", clientv3.WithRev(ahead.Revision()-1))
		return errors.Is(err, rpctypes.ErrCompacted)
	})
	stop()

	hear()
	behind.catchUp(t)
	<-woken
	slices.Sort(heard[:min(2, len(heard))])
	if want := []string{"deleted true false", "reborn true false", "reborn false true", "added false true", "changed true true"}; !slices.Equal(heard, want) {
		t.Errorf("the subscriber heard %q, want %q", heard, want)
	}
	var expired *store.ExpiredError
	if _, _, err := watcher.Poll(); !errors.As(err, &expired) {
		t.Errorf("the watcher got %v, and will not list again", err)
	}
	if holder, _ := behind.Holder("port/1"); holder.Name != "added" {
		t.Errorf("%q holds the port", holder.Name)
	}
	set(t, ahead.Store, key("a", "kept"), "later")
	if behind.catchUp(t); valueOf(behind.Get(key("a", "kept")).Object) != "later" {
		t.Error("the store does not follow again")
	}
}

func TestAStoreThatIsCutOffSaysSo(t *testing.T) {
	t.Parallel()
	member := startEtcd(t)
	s, link := linkedServer(t, member)
	contact := s.Contact()
	link.Cut()
	set(t, openServer(t, at(member.URL)).Store, key("a", "x"), "missed")
	caughtUp := s.CatchUp(t.Context())
	_, written := s.Put(write(key("a", "y"), "", nil))
	for i, err := range []error{caughtUp, written, s.Health(), context.Cause(contact)} {
		if !errors.Is(err, store.ErrCutOff) {
			t.Errorf("answer %d is %v", i, err)
		}
	}
	link.Heal()
	if s.catchUp(t); s.Health() != nil || s.Get(key("a", "x")) == nil || s.Get(key("a", "y")) != nil {
		t.Errorf("afterwards: health %v, objects %v", s.Health(), s.List(configMaps, ""))
	}
}

func TestASilentMemberIsLeftForAnother(t *testing.T) {
	t.Parallel()
	member := startEtcd(t)
	links := []*etcdtest.Link{etcdtest.NewLink(t, member.Address), etcdtest.NewLink(t, member.Address)}
	s, other := openServer(t, at("http://"+links[0].Address, "http://"+links[1].Address)), openServer(t, at(member.URL))
	for i, link := range links {
		link.Cut()
		written := set(t, other.Store, key("a", "x"), strconv.Itoa(i))
		if s.catchUp(t); s.Get(key("a", "x")).Object.GetResourceVersion() != written.GetResourceVersion() {
			t.Errorf("with link %d cut, the store lags", i)
		}
		link.Heal()
	}
}

// attend returns the latest roll, and a function that leaves.
func attend(t *testing.T, s server, address string) (roll func() etcd.Roll, leave func()) {
	var latest atomic.Pointer[etcd.Roll]
	latest.Store(&etcd.Roll{})
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	running.Go(func() { s.client.Attend(ctx, address, func(roll etcd.Roll) { latest.Store(&roll) }) })
	t.Cleanup(running.Wait)
	until(t, address+" is on the roll", func() bool { return len(latest.Load().Servers) > 0 })
	return func() etcd.Roll { return *latest.Load() }, func() {
		cancel()
		running.Wait()
	}
}

func TestADeposedLeaderCannotWrite(t *testing.T) {
	t.Parallel()
	member := startEtcd(t)
	first, link := linkedServer(t, member)
	firstRoll, _ := attend(t, first, "first")
	second := openServer(t, at(member.URL))
	secondRoll, leave := attend(t, second, "second")
	led := write(key("a", "x"), "", nil)
	led.Conditions.Term = firstRoll().Term
	if must(first.Put(led))(t); led.Conditions.Term == 0 || secondRoll().Term != 0 {
		t.Fatalf("the rolls are %v and %v", firstRoll(), secondRoll())
	}

	link.Cut()
	until(t, "the second leads, and the first knows that it does not", func() bool { return secondRoll().Term != 0 && firstRoll().Term == 0 })
	link.Heal()
	until(t, "the first is back, in second place", func() bool { return slices.Equal(firstRoll().Servers, []string{"second", "first"}) })
	leave()
	if found := must(rawClient(t, member).Get(t.Context(), "/pinnace/servers/", clientv3.WithPrefix()))(t); found.Count != 1 {
		t.Errorf("%d servers are on the roll right after one has left", found.Count)
	}
	until(t, "the first leads again", func() bool { return firstRoll().Term != 0 })

	first.catchUp(t)
	led.Key.Name = "late"
	_, created := first.Put(led)
	_, deleted := first.DeleteIf(key("a", "x"), first.Get(key("a", "x")), led.Conditions)
	if !errors.Is(created, store.ErrDeposed) || !errors.Is(deleted, store.ErrDeposed) {
		t.Errorf("writes of the earlier term got %v and %v", created, deleted)
	}
}

// unanswered is a backend whose answers to writes get lost.
type unanswered struct{ store.SharedBackend }

func (u unanswered) Swap(ctx context.Context, swap *store.Swap) (int64, bool, error) {
	_, _, err := u.SharedBackend.Swap(ctx, swap)
	return 0, false, cmp.Or(err, store.ErrUncertain)
}

func TestALeaderInDoubtResigns(t *testing.T) {
	t.Parallel()
	s := wrappedServer(t, at(startEtcd(t).URL), func(backend store.SharedBackend) store.SharedBackend { return unanswered{backend} })
	roll, _ := attend(t, s, "only")
	term := roll().Term
	for i, want := range []error{store.ErrUncertain, store.ErrDeposed} {
		led := write(key("a", strconv.Itoa(i)), "", nil)
		led.Conditions.Term = term
		if _, err := s.Put(led); !errors.Is(err, want) {
			t.Errorf("write %d got %v, want %v", i, err, want)
		}
	}
	until(t, "it leads in a new term", func() bool { return !slices.Contains([]int64{0, term}, roll().Term) })
}
