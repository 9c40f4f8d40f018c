package registry

import (
	"context"

	"github.com/pinnace-k8s/pinnace/internal/inflight"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

type termKey struct{}

// WithTerm marks writes as a leader's. They fail once its term is over.
func WithTerm(ctx context.Context, term int64) context.Context {
	return context.WithValue(ctx, termKey{}, term)
}

func conditionsOf(ctx context.Context) (conditions store.Conditions) {
	conditions.Term, _ = ctx.Value(termKey{}).(int64)
	conditions.Turn, conditions.Since = inflight.Turn(ctx)
	return conditions
}

// CatchUp returns once reads reflect every write that any server had acknowledged before the call.
func (r *Registry) CatchUp(ctx context.Context) error {
	if err := r.store.CatchUp(ctx); err != nil {
		return storeError(err)
	}
	return nil
}

// Contact returns a context that ends when this server no longer hears of the other servers' writes.
func (r *Registry) Contact() context.Context { return r.store.Contact() }
