package registry

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Query is the options of a list or a watch.
type Query = internalversion.ListOptions

// List is one page of shared objects.
type List struct {
	Meta  metav1.ListMeta
	Items []object.Object
}

// List returns the objects that a query selects. All pages of one list show the same moment.
func (r *Registry) List(ctx context.Context, t Target, query Query) (*List, error) {
	selection, err := newSelection(t, &query)
	if err != nil {
		return nil, err
	}
	list := &List{}
	if t.Kind.Transient {
		for _, obj := range r.provided(ctx, t.Kind) {
			if matches, _ := selection.matches(obj); matches {
				list.Items = append(list.Items, obj)
			}
		}
		return list, nil
	}
	if err := r.checkListable(t); err != nil {
		return nil, err
	}
	snapshot, from, err := r.snapshotFor(t, &query)
	if err != nil {
		return nil, err
	}
	list.Meta.ResourceVersion = strconv.FormatInt(snapshot.Revision, 10)
	limit := query.Limit
	if query.ResourceVersion == "0" && query.Continue == "" {
		limit = 0 // as Kubernetes' cache answers: whole
	}
	if from.Begun == 0 {
		from.Begun = r.clock.Now().Unix()
	}
	if err := list.fill(snapshot, selection, from, limit); err != nil {
		return nil, err
	}
	list.Items, err = served(t.Kind, list.Items)
	return list, err
}

func (l *List) fill(snapshot *store.Snapshot, selection *selection, from continuation, limit int64) error {
	single := selection.Name != "" && (selection.Namespace != "" || !selection.Kind.Namespaced)
	if single {
		from.Start = max(from.Start, selection.key().Path())
	}
	var remaining int64
	for entry := range snapshot.Entries(selection.Namespace, from.Start) {
		if limit > 0 && int64(len(l.Items)) == limit {
			if remaining++; remaining == 1 {
				l.Meta.Continue = continuation{Revision: snapshot.Revision, Start: entry.Path(), Begun: from.Begun}.encode()
			}
			if !selection.takesAll() {
				return nil
			}
			l.Meta.RemainingItemCount = &remaining
			continue
		}
		matches, err := selection.matches(entry.Object)
		if matches {
			l.Items = append(l.Items, entry.Object)
		}
		if err != nil || single {
			return err
		}
	}
	return nil
}

// snapshotFor returns the moment that a query asks for, and where its page starts.
func (r *Registry) snapshotFor(t Target, query *Query) (_ *store.Snapshot, from continuation, _ error) {
	if query.Continue != "" {
		return r.resume(t, query)
	}
	revision, err := r.reachedRevision(query.ResourceVersion)
	if err != nil {
		return nil, from, err
	}
	if exact := query.ResourceVersionMatch == metav1.ResourceVersionMatchExact || query.ResourceVersionMatch == "" && query.Limit > 0; !exact {
		revision = 0
	}
	snapshot, err := r.store.Snapshot(t.Kind.StoredAs(), revision)
	if err != nil {
		return nil, from, apierrors.NewResourceExpired("The resourceVersion for the provided list is too old.")
	}
	return snapshot, from, nil
}

func (r *Registry) resume(t Target, query *Query) (_ *store.Snapshot, from continuation, _ error) {
	if query.ResourceVersion != "" && query.ResourceVersion != "0" {
		return nil, from, apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
	}
	next, err := decodeContinuation(query.Continue)
	if err != nil {
		return nil, from, apierrors.NewBadRequest(fmt.Sprintf("invalid continue token: continue key is not valid: %v", err))
	}
	if err := r.checkReached(next.Revision); err != nil {
		return nil, from, err
	}
	snapshot, err := r.store.Snapshot(t.Kind.StoredAs(), max(next.Revision, 0))
	// A resource that nobody writes keeps its history, but Kubernetes' tokens lapse all the same.
	if lapsed := next.Begun != 0 && r.clock.Since(time.Unix(next.Begun, 0)) > store.DefaultHistory.Age; err != nil || lapsed {
		expired := apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result. " +
			"Start a new list without it, or use the continue token in this response to get the rest as it is now, which may be inconsistent with the earlier pages.")
		expired.ErrStatus.Continue = continuation{Revision: latestRevision, Start: next.Start}.encode()
		return nil, from, expired
	}
	return snapshot, next, nil
}

const (
	continuationVersion = "meta.k8s.io/v1"
	latestRevision      = -1
)

// continuation is the content of a continue token.
type continuation struct {
	Version  string `json:"v"`
	Revision int64  `json:"rv"`
	Start    string `json:"start"`
	Begun    int64  `json:"begun,omitempty"` // when the first page was made, in Unix seconds
}

func (c continuation) encode() string {
	c.Version = continuationVersion
	data, _ := json.Marshal(c) // strings and numbers cannot fail
	return base64.RawURLEncoding.EncodeToString(data)
}

func decodeContinuation(token string) (c continuation, err error) {
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal(data, &c); err != nil {
		return c, err
	}
	if c.Version != continuationVersion || c.Revision == 0 || c.Start == "" {
		return c, errors.New("this server did not issue it")
	}
	return c, nil
}
