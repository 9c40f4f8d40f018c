package main

import (
	"context"
	"errors"
	"time"
)

const (
	settlingTime = 5 * time.Second
	idleTime     = 20 * time.Second // two of the longest period at which leases are renewed
	runLimit     = 10 * time.Minute
)

var (
	firstPod   = figure{name: "Exec to the first bound pod", format: "%.3f s"}
	idleMemory = figure{name: "Idle memory (PSS)", format: "%.0f MB"}
	idleCPU    = figure{name: "Idle CPU, of one core", format: "%.3f%%"}
	idleWrites = figure{name: "Idle disk writes", format: "%.1f kB/s"}
)

func measureStart(ctx context.Context, start starter, results *samples) error {
	return afresh(ctx, start, runLimit, func(ctx context.Context, l *launch) error {
		if err := errors.Join(l.addNodes(ctx, 0, 1), l.deploy(ctx, "first", 1)); err != nil {
			return err
		}
		results.add(firstPod, time.Since(l.began).Seconds())

		time.Sleep(settlingTime)
		cpuBefore, err1 := l.cpuSeconds()
		writtenBefore, err2 := l.bytesWritten()
		time.Sleep(idleTime)
		cpu, err3 := l.cpuSeconds()
		written, err4 := l.bytesWritten()
		megabytes, err5 := l.megabytes()
		results.add(idleMemory, megabytes)
		results.add(idleCPU, 100*(cpu-cpuBefore)/idleTime.Seconds())
		results.add(idleWrites, (written-writtenBefore)/1000/idleTime.Seconds())
		return errors.Join(err1, err2, err3, err4, err5)
	})
}
