// Package systemd tells a service manager how the process is doing, by the protocol of sd_notify.
package systemd

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// Manager is whoever started the process. The zero value is nobody, and ignores all calls.
type Manager struct {
	socket   string
	watchdog time.Duration
	log      *slog.Logger
}

// FromEnvironment removes the variables that it reads, since runc would hand the socket to containers.
func FromEnvironment(log *slog.Logger) (Manager, error) {
	watchdog, err := daemon.SdWatchdogEnabled(true)
	if err != nil {
		return Manager{}, fmt.Errorf("systemd's watchdog: %w; correct WatchdogSec in the unit", err)
	}
	m := Manager{socket: os.Getenv("NOTIFY_SOCKET"), watchdog: watchdog, log: log}
	return m, os.Unsetenv("NOTIFY_SOCKET")
}

// Ready says that the start is complete.
func (m Manager) Ready() { m.notify(fmt.Sprintf("%s\nMAINPID=%d", daemon.SdNotifyReady, os.Getpid())) }

// Stopping says that the process has begun to end.
func (m Manager) Stopping() { m.notify(daemon.SdNotifyStopping) }

// FeedWatchdog reports twice in each of the watchdog's periods, but only while check passes. The manager restarts a
// process whose check fails or hangs.
func (m Manager) FeedWatchdog(queues *queue.Group, check func(context.Context) error) {
	if m.watchdog == 0 {
		return
	}
	var feeds *queue.Queue[struct{}]
	feeds = queue.New(queues.RealTime(), "watchdog", 1, func(ctx context.Context, key struct{}) error {
		feeds.AddAfter(key, m.watchdog/2)
		if err := check(ctx); err == nil {
			m.notify(daemon.SdNotifyWatchdog)
		} else if ctx.Err() == nil {
			m.log.Warn("not feeding systemd's watchdog", "error", err)
		}
		return nil
	})
	feeds.Add(struct{}{})
}

func (m Manager) notify(state string) {
	if m.socket == "" {
		return
	}
	conn, err := net.Dial("unixgram", m.socket)
	if err == nil {
		defer conn.Close()
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second)) // a manager that does not read must not hold up the process
		_, err = conn.Write([]byte(state))
	}
	if err != nil {
		m.log.Warn("cannot notify systemd", "error", err)
	}
}
