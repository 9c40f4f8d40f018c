//go:build unix

package test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pinnace-k8s/pinnace/internal/store/etcd/etcdtest"
)

// request is one call on a ConfigMap, whose value is different after each write. Empty stands for none.
type request struct {
	verb, name      string
	expected, value string // expected belongs to the resourceVersion that an update or a delete is conditional on
}

type answer struct {
	outcome metav1.StatusReason // empty for success
	value   string
}

const outcomeUnknown metav1.StatusReason = "Unknown"

var registers = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byName := map[string][]porcupine.Operation{}
		for _, operation := range history {
			byName[operation.Input.(request).name] = append(byName[operation.Input.(request).name], operation)
		}
		return slices.Collect(maps.Values(byName))
	},
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		stored, r, got := state.(string), input.(request), output.(answer)
		want, next := answer{}, stored
		switch {
		case r.verb == "create" && stored != "":
			want.outcome = metav1.StatusReasonAlreadyExists
		case r.verb != "create" && stored == "":
			want.outcome = metav1.StatusReasonNotFound
		case r.verb == "get":
			want.value = stored
		case r.verb != "create" && stored != r.expected:
			want.outcome = metav1.StatusReasonConflict
		default:
			next = r.value
		}
		return got == want || got.outcome == outcomeUnknown, next
	},
}

// trial is clients at work on some servers, and all that they have seen.
type trial struct {
	t        *testing.T
	servers  []*etcdServer
	began    time.Time
	stride   int64           // how many answers count as progress
	answered [3]atomic.Int64 // by server

	mu           sync.Mutex
	history      []porcupine.Operation
	acknowledged []int64 // the revisions of creates and updates
}

// use keeps to one server, so that each is always in use.
func (tr *trial) use(ctx context.Context, client int) {
	random, at := rand.New(rand.NewPCG(uint64(client), 0)), client%len(tr.servers)
	seen := map[string]*corev1.ConfigMap{}
	for i := 0; ctx.Err() == nil; i++ {
		r := request{verb: []string{"get", "get", "create", "update", "update", "delete"}[random.IntN(6)], name: fmt.Sprint("register", random.IntN(3))}
		known := seen[r.name]
		switch {
		case r.verb != "create" && known == nil:
			r.verb = "get"
		case r.verb == "update" || r.verb == "delete":
			r.expected = known.Data["value"]
		}
		if r.verb == "create" || r.verb == "update" {
			r.value = fmt.Sprint(client, "-", i)
		}
		called := time.Since(tr.began)
		result, err := tr.servers[at].send(r, known)
		if err == nil && result != nil {
			seen[r.name] = result
		}
		if tr.record(client, r, called, result, err) {
			tr.answered[at].Add(1)
		} else {
			backOff(ctx)
		}
	}
}

func backOff(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(50 * time.Millisecond):
	}
}

func (s *etcdServer) send(r request, known *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	ctx, configMaps := s.t.Context(), s.CoreV1().ConfigMaps("trial")
	sent := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: r.name}, Data: map[string]string{"value": r.value}}
	switch r.verb {
	case "get":
		return configMaps.Get(ctx, r.name, metav1.GetOptions{})
	case "create":
		return configMaps.Create(ctx, sent, metav1.CreateOptions{})
	case "update":
		sent.ResourceVersion = known.ResourceVersion
		return configMaps.Update(ctx, sent, metav1.UpdateOptions{})
	}
	return nil, configMaps.Delete(ctx, r.name, *metav1.NewRVDeletionPrecondition(known.ResourceVersion))
}

// record reports whether the request got a definite answer. One that was refused is left out, so the check fails if it
// had an effect.
func (tr *trial) record(client int, r request, called time.Duration, result *corev1.ConfigMap, err error) bool {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	got, returned := answer{}, time.Since(tr.began)
	switch {
	case err == nil && r.verb == "get":
		got.value = result.Data["value"]
	case err == nil && result != nil:
		tr.acknowledged = append(tr.acknowledged, revisionOf(result))
	case err == nil:
	case apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err):
		got.outcome = apierrors.ReasonForError(err)
	case r.verb == "get" || apierrors.IsServiceUnavailable(err) || errors.Is(err, syscall.ECONNREFUSED):
		return false
	default:
		got.outcome, returned = outcomeUnknown, math.MaxInt64
	}
	tr.history = append(tr.history, porcupine.Operation{ClientId: client, Input: r, Call: int64(called), Output: got, Return: int64(returned)})
	return got.outcome != outcomeUnknown
}

// churnServices competes for the few cluster IPs and node ports. Most of its requests fail.
func (tr *trial) churnServices(ctx context.Context, client int) {
	random, services := rand.New(rand.NewPCG(uint64(client), 1)), tr.servers[client].CoreV1().Services("trial")
	for ctx.Err() == nil {
		_, err := services.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", random.IntN(8))},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}},
		}, metav1.CreateOptions{})
		if err != nil && services.Delete(ctx, fmt.Sprint("s", random.IntN(8)), metav1.DeleteOptions{}) != nil {
			backOff(ctx)
		}
	}
}

// progress waits until each of some servers has answered many more requests.
func (tr *trial) progress(servers ...int) {
	tr.t.Helper()
	for _, i := range servers {
		goal := tr.answered[i].Load() + tr.stride
		waitUntil(tr.t, func() error { return expectSame([]int64{min(tr.answered[i].Load(), goal)}, []int64{goal}) })
	}
}

type change struct {
	kind     watch.EventType
	revision int64
	object   metav1.Object
}

// follow moves to the next server whenever a watch ends, and at times by itself, until it sees the object "last".
func (tr *trial) follow(at int, from string, open func(*etcdServer, metav1.ListOptions) (watch.Interface, error)) (changes []change) {
	for ctx := tr.t.Context(); ctx.Err() == nil; at++ {
		events, err := open(tr.servers[at%len(tr.servers)], metav1.ListOptions{ResourceVersion: from})
		if err != nil {
			backOff(ctx)
			continue
		}
		for event := range events.ResultChan() {
			obj, ok := event.Object.(metav1.Object)
			if !ok { // too old for a server that has started since
				break
			}
			if obj.GetName() == "last" {
				events.Stop()
				return changes
			}
			if changes, from = append(changes, change{event.Type, revisionOf(obj), obj}), obj.GetResourceVersion(); len(changes)%50 == 0 {
				break
			}
		}
		events.Stop()
	}
	return changes
}

func TestHistoriesOnEtcdAreLinearizable(t *testing.T) {
	t.Parallel()
	members, secret := etcdtest.Start(t, etcdtest.Options{Members: 3}), secretFlag(t)
	tr := &trial{t: t, began: time.Now(), stride: 40}
	var links [3][]*etcdtest.Link // by server and member
	for i := range links {
		var urls []string
		for _, member := range members {
			link := etcdtest.NewLink(t, member.Address)
			links[i], urls = append(links[i], link), append(urls, "http://"+link.Address)
		}
		tr.servers = append(tr.servers, newEtcdServer(t, append(onEtcd(urls...), secret, "--controllers=",
			"--service-cluster-ip-range=10.96.0.0/29", "--service-node-port-range=30000-30004")...))
	}
	startAll(tr.servers...)
	steady := tr.servers[2] // it is never killed, so its history reaches back
	steady.addNamespace("trial")
	empty, err := steady.CoreV1().ConfigMaps("trial").List(t.Context(), metav1.ListOptions{})
	check(t, err)

	var clients, watchers sync.WaitGroup
	var watched [3][]change
	var services []change
	working, stop := context.WithCancel(t.Context())
	t.Cleanup(func() { clients.Wait(); watchers.Wait() })
	defer stop()
	for i := range tr.servers {
		clients.Go(func() { tr.use(working, i) })
		clients.Go(func() { tr.use(working, i+len(tr.servers)) })
		clients.Go(func() { tr.churnServices(working, i) })
		watchers.Go(func() {
			watched[i] = tr.follow(i, empty.ResourceVersion, func(s *etcdServer, options metav1.ListOptions) (watch.Interface, error) {
				return s.CoreV1().ConfigMaps("trial").Watch(t.Context(), options)
			})
		})
	}
	watchers.Go(func() {
		services = tr.follow(0, empty.ResourceVersion, func(s *etcdServer, options metav1.ListOptions) (watch.Interface, error) {
			return s.CoreV1().Services("trial").Watch(t.Context(), options)
		})
	})
	tr.inflictFaults(members, links)
	stop()
	clients.Wait()
	last := metav1.ObjectMeta{Name: "last"}
	_, err = steady.CoreV1().Services("trial").Create(t.Context(), &corev1.Service{ObjectMeta: last, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}}, metav1.CreateOptions{})
	check(t, err)
	_, err = steady.create("trial", last.Name)
	check(t, err)
	watchers.Wait()

	t.Logf("%d requests, %d changes of ConfigMaps, %d of Services", len(tr.history), len(watched[0]), len(services))
	if verdict := porcupine.CheckOperationsTimeout(registers, tr.history, time.Minute); verdict != porcupine.Ok {
		t.Errorf("porcupine's verdict is %s", verdict)
	}
	for _, changes := range watched {
		check(t, errors.Join(checkWatch(changes, tr.acknowledged), expectSame(revisionsIn(changes), revisionsIn(watched[0]))))
	}
	check(t, errors.Join(checkWatch(services, nil), checkAllocations(services, heldByService)))
}

func (tr *trial) inflictFaults(members []*etcdtest.Member, links [3][]*etcdtest.Link) {
	tr.progress(0, 1, 2)
	for i, s := range tr.servers[:2] {
		s.stop(syscall.SIGKILL)
		tr.progress(1-i, 2)
		startAll(s)
		tr.progress(0, 1, 2)
	}
	for _, member := range members {
		member.Kill()
		tr.progress(0, 1, 2)
		member.Start()
	}
	// One server loses all of etcd, and another all but one member.
	cut := slices.Concat(links[0], links[1][1:])
	for _, link := range cut {
		link.Cut()
	}
	waitUntil(tr.t, func() error { return expectPart(fmt.Sprint(tr.servers[0].ready()), "etcd failed") })
	tr.progress(1, 2)
	for _, link := range cut {
		link.Heal()
	}
	tr.progress(0, 1, 2)
}

func revisionsIn(changes []change) (revisions []int64) {
	for _, c := range changes {
		revisions = append(revisions, c.revision)
	}
	return revisions
}

func checkWatch(changes []change, acknowledged []int64) error {
	exists, revisions := map[string]bool{}, revisionsIn(changes)
	for i, c := range changes {
		name := c.object.GetName()
		if i > 0 && c.revision <= changes[i-1].revision || exists[name] == (c.kind == watch.Added) {
			return fmt.Errorf("event %d, %s %s at %d, does not follow from those before", i, c.kind, name, c.revision)
		}
		exists[name] = c.kind != watch.Deleted
	}
	for _, revision := range acknowledged {
		if _, found := slices.BinarySearch(revisions, revision); !found {
			return fmt.Errorf("a watch skipped the write at %d", revision)
		}
	}
	return nil
}

func heldByService(obj metav1.Object) []any {
	service := obj.(*corev1.Service)
	return []any{service.Spec.ClusterIP, service.Spec.Ports[0].NodePort}
}

// checkAllocations fails if anything had two holders at once, or if nothing ever passed from one to another.
func checkAllocations(changes []change, heldBy func(metav1.Object) []any) error {
	holders, earlier, passed := map[any]types.UID{}, map[any]types.UID{}, false
	for _, c := range changes {
		uid := c.object.GetUID()
		if maps.DeleteFunc(holders, func(_ any, holder types.UID) bool { return holder == uid }); c.kind == watch.Deleted {
			continue
		}
		for _, allocation := range heldBy(c.object) {
			if holders[allocation] != "" {
				return fmt.Errorf("%v was given to %s at %d while another held it", allocation, c.object.GetName(), c.revision)
			}
			passed = passed || earlier[allocation] != "" && earlier[allocation] != uid
			holders[allocation], earlier[allocation] = uid, uid
		}
	}
	if !passed {
		return fmt.Errorf("in %d changes nothing was given out a second time", len(changes))
	}
	return nil
}
