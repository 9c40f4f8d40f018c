// Package inflight lets an admission plugin hold something until the write that it approved has ended.
package inflight

import "context"

type key struct{}

type write struct {
	releases []func()
	revision func() int64
	turn     string
	since    int64
}

// Begin marks one attempt at a write. The caller must call end once the write is visible or has failed. Revision
// tells how far this server's reads have got.
func Begin(ctx context.Context, revision func() int64) (marked context.Context, end func()) {
	w := &write{revision: revision}
	return context.WithValue(ctx, key{}, w), func() {
		for _, release := range w.releases {
			release()
		}
	}
}

// Defer calls release when the write ends, or at once if the request stores nothing. Only the writing goroutine may
// call it.
func Defer(ctx context.Context, release func()) {
	if w, ok := ctx.Value(key{}).(*write); ok {
		w.releases = append(w.releases, release)
	} else {
		release()
	}
}

// TakeTurn makes the write start again if another server makes one under the same name that reads from now on might
// miss. Only the writing goroutine may call it.
func TakeTurn(ctx context.Context, name string) {
	if w, ok := ctx.Value(key{}).(*write); ok {
		w.turn, w.since = name, w.revision()
	}
}

// Turn returns the name that TakeTurn was given, if any, and the revision at that time.
func Turn(ctx context.Context) (name string, since int64) {
	if w, ok := ctx.Value(key{}).(*write); ok {
		return w.turn, w.since
	}
	return "", 0
}
