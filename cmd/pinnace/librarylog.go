package main

import (
	"context"
	"log/slog"
	"strings"
)

// libraryLog is for the k8s.io libraries, which call it an error when a client hangs up on a stream to another machine.
type libraryLog struct{ slog.Handler }

func (l libraryLog) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "Error proxying data") {
		if record.Level = slog.LevelDebug; !l.Enabled(ctx, record.Level) {
			return nil
		}
	}
	return l.Handler.Handle(ctx, record)
}
