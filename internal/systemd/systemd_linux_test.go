package systemd

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/queue"
)

func TestTheWatchdogIsFedOnlyWhileTheCheckPasses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notify")
	socket, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	t.Setenv("NOTIFY_SOCKET", path)
	t.Setenv("WATCHDOG_USEC", "2000")
	t.Setenv("WATCHDOG_PID", "")
	log := slog.New(slog.DiscardHandler)
	m, err := FromEnvironment(log)
	if left := os.Getenv("NOTIFY_SOCKET") + os.Getenv("WATCHDOG_USEC"); err != nil || left != "" {
		t.Fatalf("%v; left in the environment: %q", err, left)
	}
	expect := func(want string) {
		t.Helper()
		message := make([]byte, 100)
		_ = socket.SetReadDeadline(time.Now().Add(time.Minute))
		if n, _, err := socket.ReadFrom(message); err != nil || string(message[:n]) != want {
			t.Fatalf("got %q, %v; want %q", message[:max(n, 0)], err, want)
		}
	}
	results := make(chan error)
	m.FeedWatchdog(queue.NewGroup(t.Context(), clock.RealClock{}, log), func(ctx context.Context) error {
		select {
		case err := <-results:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	results <- nil
	expect("WATCHDOG=1")
	for range 3 {
		results <- errors.New("ill")
	}
	m.Stopping() // whatever the failed checks had sent would come before this
	expect("STOPPING=1")
	results <- nil
	expect("WATCHDOG=1")
}
