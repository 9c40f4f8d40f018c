package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	// DefaultSnapshotsKept is how many scheduled snapshots stay if SnapshotSchedule.Keep is zero.
	DefaultSnapshotsKept = 5
	// scheduledName sorts by time.
	scheduledName = "scheduled-20060102T150405Z.snapshot"
)

// SnapshotSchedule makes the server save snapshots by itself. The zero value saves none.
type SnapshotSchedule struct {
	Every time.Duration
	Keep  int
	// Dir is where they go. Empty means a folder in the cluster's.
	Dir string
}

func (c *Cluster) scheduleSnapshots(context.Context) error {
	schedule := c.config.Snapshots
	switch {
	case schedule.Every == 0:
		return nil
	case schedule.Every < time.Second || schedule.Keep < 0:
		return errors.New("--snapshot-every must be a second or more, such as 6h, and --snapshot-keep cannot be negative")
	}
	schedule.Keep, schedule.Dir = cmp.Or(schedule.Keep, DefaultSnapshotsKept), cmp.Or(schedule.Dir, c.config.Dir.Snapshots())
	if err := os.MkdirAll(schedule.Dir, 0o700); err != nil {
		return fmt.Errorf("--snapshot-dir: %w; choose a folder that this user can write to", err)
	}
	var saves *queue.Queue[string]
	saves = queue.New(c.queues.RealTime().Background(), "snapshots", 1, func(context.Context, string) error {
		next, err := schedule.saveIfDue(c.Snapshot)
		if err != nil {
			c.log.Warn("the scheduled snapshot failed, and will be tried again", "folder", schedule.Dir, "error", err)
			return err
		}
		saves.AddAt(schedule.Dir, next)
		return nil
	})
	saves.Add(schedule.Dir)
	return nil
}

// saveIfDue goes by the newest file, so that restarts neither put a snapshot off nor crowd the older ones out.
func (s SnapshotSchedule) saveIfDue(snapshot func() ([]byte, error)) (next time.Time, err error) {
	entries, err := os.ReadDir(s.Dir)
	if err != nil {
		return next, err
	}
	now := time.Now().UTC()
	var saved []string
	for _, entry := range entries {
		if taken, err := time.Parse(scheduledName, entry.Name()); err == nil && !taken.After(now) {
			saved, next = append(saved, entry.Name()), taken.Add(s.Every)
		}
	}
	if next.After(now) {
		return next, nil
	}
	file, err := snapshot()
	if err == nil {
		err = durable.WriteFile(filepath.Join(s.Dir, now.Format(scheduledName)), file)
	}
	if err != nil {
		return next, err
	}
	for _, name := range saved[:max(len(saved)+1-s.Keep, 0)] {
		err = errors.Join(err, os.Remove(filepath.Join(s.Dir, name)))
	}
	return now.Add(s.Every), err
}
