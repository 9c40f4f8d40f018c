package flowcontrol

import (
	"cmp"

	"k8s.io/api/flowcontrol/v1beta3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

type (
	betaFlow  = v1beta3.FlowSchema
	betaLevel = v1beta3.PriorityLevelConfiguration
)

var (
	betaFlowSchema = kinds.Deprecate(kinds.Version(flowSchema, v1beta3.SchemeGroupVersion, kinds.Recode[*flow, *betaFlow], kinds.Recode[*betaFlow, *flow],
		func(_ *release.Release, f *betaFlow) {
			f.Spec.MatchingPrecedence = cmp.Or(f.Spec.MatchingPrecedence, defaultPrecedence)
		}), 29, 32, "v1")
	betaPriorityLevel = kinds.Deprecate(kinds.Version(priorityLevel, v1beta3.SchemeGroupVersion, levelFromBeta, levelToBeta, defaultBetaLevel), 29, 32, "v1")
)

func levelFromBeta(served *betaLevel) *level {
	l := kinds.Recode[*level](served)
	delete(l.Annotations, zeroSharesMark)
	return l
}

func levelToBeta(stored *level) *betaLevel {
	l := kinds.Recode[*betaLevel](stored)
	if l.Spec.Limited != nil && l.Spec.Limited.NominalConcurrencyShares == 0 {
		metav1.SetMetaDataAnnotation(&l.ObjectMeta, zeroSharesMark, "")
	}
	return l
}

func defaultBetaLevel(r *release.Release, served *betaLevel) {
	l := levelFromBeta(served)
	if _, meant := served.Annotations[zeroSharesMark]; !meant && l.Spec.Limited != nil && *l.Spec.Limited.NominalConcurrencyShares == 0 {
		l.Spec.Limited.NominalConcurrencyShares = nil
	}
	defaultLevel(r, l)
	served.Spec = levelToBeta(l).Spec
}
