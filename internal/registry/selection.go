package registry

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// selection is a list's or a watch's filter.
type selection struct {
	Target
	labels labels.Selector
	fields fields.Selector
}

func newSelection(t Target, query *Query) (*selection, error) {
	s := &selection{Target: t, labels: query.LabelSelector, fields: query.FieldSelector}
	if s.labels == nil {
		s.labels = labels.Everything()
	}
	if s.fields == nil {
		s.fields = fields.Everything()
	}
	for _, requirement := range s.fields.Requirements() {
		name := requirement.Field
		// A cluster-scoped kind with selectable fields of its own has no namespace among them.
		hasNamespace := t.Kind.Namespaced || len(t.Kind.Fields) == 0 && t.Kind.Custom == nil
		if name == "metadata.name" || name == "metadata.namespace" && hasNamespace || t.Kind.Fields[name] != nil {
			continue
		}
		if len(t.Kind.Fields) == 0 && t.Kind.Custom == nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf(`%q is not a known field selector: only "metadata.name", "metadata.namespace"`, name))
		}
		return nil, apierrors.NewBadRequest("field label not supported: " + name)
	}
	if name, exact := s.fields.RequiresExactMatch("metadata.name"); exact && s.Name == "" {
		s.Name = name
	}
	return s, nil
}

func (s *selection) takesAll() bool { return s.Name == "" && s.labels.Empty() && s.fields.Empty() }

// matches takes a stored object. It converts one only for a selector on a version's own fields.
func (s *selection) matches(stored object.Object) (bool, error) {
	if s.Namespace != "" && stored.GetNamespace() != s.Namespace || s.Name != "" && stored.GetName() != s.Name {
		return false, nil
	}
	if !s.labels.Empty() && !s.labels.Matches(labels.Set(stored.GetLabels())) {
		return false, nil
	}
	if s.fields.Empty() {
		return true, nil
	}
	values := &fieldValues{kind: s.Kind, stored: stored}
	return s.fields.Matches(values), values.err
}

type fieldValues struct {
	kind           *kinds.Kind
	stored, served object.Object
	err            error
}

func (*fieldValues) Has(string) bool { return true }

func (f *fieldValues) Get(name string) string {
	switch name {
	case "metadata.name":
		return f.stored.GetName()
	case "metadata.namespace":
		return f.stored.GetNamespace()
	}
	if f.served == nil {
		if f.served, f.err = f.kind.FromStored(f.stored); f.err != nil {
			return ""
		}
	}
	return f.kind.Fields[name](f.served)
}
