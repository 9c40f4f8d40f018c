package custom

import (
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions"
)

// verdict says what a definition may be served as.
type verdict struct {
	names       apiextensionsv1.CustomResourceDefinitionNames // those that it holds
	conflict    *conflict                                     // nil if it holds all that it asks for
	established bool                                          // it has once held them all, and is served from then on
}

type conflict struct{ reason, message string }

// takenNames are those that the other definitions of a group hold.
type takenNames struct{ resources, kinds map[string]bool }

func (t takenNames) add(names apiextensionsv1.CustomResourceDefinitionNames) {
	for _, name := range append([]string{names.Plural, names.Singular}, names.ShortNames...) {
		t.resources[name] = true
	}
	t.kinds[names.Kind], t.kinds[names.ListKind] = true, true
}

func recordedVerdict(d *apiextensions.Definition) verdict {
	return verdict{names: d.Status.AcceptedNames, established: apihelpers.IsCRDConditionTrue(d, apiextensionsv1.Established)}
}

// judge gives a definition each name that it asks for and no other holds. In place of the rest it keeps what it had.
func judge(d *apiextensions.Definition, before verdict, taken takenNames) verdict {
	asked, v := d.Spec.Names, verdict{names: before.names}
	available := func(reason string, held []string, taken map[string]bool, wanted ...string) bool {
		var errs []error
		for _, name := range wanted {
			if taken[name] && !slices.Contains(held, name) {
				errs = append(errs, fmt.Errorf("%q is already in use", name))
			}
		}
		if errs != nil {
			v.conflict = &conflict{reason, utilerrors.NewAggregate(errs).Error()}
		}
		return errs == nil
	}
	claim := func(reason string, held *string, taken map[string]bool, wanted string) {
		if available(reason, []string{*held}, taken, wanted) {
			*held = wanted
		}
	}
	claim("PluralConflict", &v.names.Plural, taken.resources, asked.Plural)
	claim("SingularConflict", &v.names.Singular, taken.resources, asked.Singular)
	if available("ShortNamesConflict", v.names.ShortNames, taken.resources, asked.ShortNames...) {
		v.names.ShortNames = asked.ShortNames
	}
	claim("KindConflict", &v.names.Kind, taken.kinds, asked.Kind)
	claim("ListKindConflict", &v.names.ListKind, taken.kinds, asked.ListKind)
	v.names.Categories = asked.Categories
	v.established = before.established || v.conflict == nil && hasUsableCABundle(d)
	return v
}

// hasUsableCABundle is false while a placeholder waits for a certificate to be injected.
func hasUsableCABundle(d *apiextensions.Definition) bool {
	hook := d.Spec.Conversion.Webhook
	return hook == nil || hook.ClientConfig == nil || len(hook.ClientConfig.CABundle) == 0 ||
		len(webhook.ValidateCABundle(nil, hook.ClientConfig.CABundle)) == 0
}
