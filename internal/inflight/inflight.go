// Package inflight lets an admission plugin hold something until the write that it approved has ended.
package inflight

import "context"

type key struct{}

type write struct{ releases []func() }

// Begin marks one attempt at a write. The caller must call end once the write is visible or has failed.
func Begin(ctx context.Context) (marked context.Context, end func()) {
	w := &write{}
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
