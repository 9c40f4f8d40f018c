//go:build unix

package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// ledger is what the writers were told.
type ledger struct {
	mu       sync.Mutex
	values   map[string]string // by name; "" for an object that is gone
	inFlight map[string]string // what each unanswered write would have made of its object
	versions map[int64]bool
	floor    int64 // the highest version of the earlier lives
	highest  int64
}

func (l *ledger) begin(name, value string) (exists bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight[name] = value
	return l.values[name] != ""
}

func (l *ledger) acknowledge(t *testing.T, name, version string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values[name] = l.inFlight[name]
	delete(l.inFlight, name)
	if number, err := strconv.ParseInt(version, 10, 64); err == nil {
		if l.versions[number] || number <= l.floor {
			t.Errorf("version %d was given out again", number)
		}
		l.versions[number], l.highest = true, max(l.highest, number)
	}
}

// audit compares a restarted server with the ledger. An unanswered write may or may not have happened.
func (l *ledger) audit(t *testing.T, stored []corev1.ConfigMap) {
	found := map[string]string{}
	for _, configMap := range stored {
		found[configMap.Name] = configMap.Data["value"]
	}
	for name, value := range l.inFlight {
		if found[name] == value {
			l.values[name] = value
		}
	}
	for name, value := range l.values {
		if found[name] != value {
			t.Errorf("%s is %q, but %q was acknowledged", name, found[name], value)
		}
	}
	clear(l.inFlight)
	l.floor = l.highest
}

// write creates, updates and deletes objects of its own until the server dies.
func (l *ledger) write(ctx context.Context, t *testing.T, api coreclient.ConfigMapInterface, writer int, random *rand.Rand, done chan<- struct{}) {
	for {
		name, value := fmt.Sprint("writer-", writer, "-", random.IntN(5)), fmt.Sprint(random.Int())
		written := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"value": value}}
		var err error
		switch exists := l.begin(name, value); {
		case !exists:
			written, err = api.Create(ctx, written, metav1.CreateOptions{})
		case random.IntN(4) == 0:
			l.begin(name, "")
			err = api.Delete(ctx, name, metav1.DeleteOptions{})
		default:
			written, err = api.Update(ctx, written, metav1.UpdateOptions{})
		}
		if err != nil {
			return
		}
		l.acknowledge(t, name, written.ResourceVersion)
		done <- struct{}{}
	}
}

func TestKillUnderConcurrentWritersLosesNothing(t *testing.T) {
	t.Parallel()
	const lives, writers = 12, 8
	dir := t.TempDir()
	book := &ledger{values: map[string]string{}, inFlight: map[string]string{}, versions: map[int64]bool{}}
	for life := range uint64(lives) {
		s := startServer(t, dir)
		api := s.CoreV1().ConfigMaps(metav1.NamespaceDefault)
		stored, err := api.List(t.Context(), metav1.ListOptions{})
		check(t, err)
		book.audit(t, stored.Items)

		done := make(chan struct{})
		var group sync.WaitGroup
		for writer := range writers {
			group.Go(func() { book.write(t.Context(), t, api, writer, rand.New(rand.NewPCG(life, uint64(writer))), done) })
		}
		go func() {
			group.Wait()
			close(done)
		}()
		acknowledged, killAt := 0, 20+37*int(life)%150
		for range done {
			if acknowledged++; acknowledged == killAt {
				s.kill()
			}
		}
		if acknowledged < killAt {
			t.Fatalf("the writers failed after %d writes, before the kill", acknowledged)
		}
	}
}
