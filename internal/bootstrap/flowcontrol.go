package bootstrap

import (
	"slices"
	"strconv"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	defaults "k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// FlowControl gives the mandatory and the suggested FlowSchemas and priority levels.
func FlowControl(r *release.Release) []Object {
	var objects []Object
	for _, wanted := range slices.Concat(defaults.MandatoryPriorityLevelConfigurations, defaults.SuggestedPriorityLevelConfigurations) {
		mandatory := slices.Contains(defaults.MandatoryPriorityLevelConfigurations, wanted)
		objects = append(objects, Object{
			Resource: client.PriorityLevels.Resource, Wanted: wanted,
			Repair: Enforce(func(level *flowcontrolv1.PriorityLevelConfiguration) {
				// The shares of the exempt level are the administrator's, and nothing else in it can be changed.
				if settleAutoUpdate(&level.ObjectMeta, mandatory) && wanted.Spec.Exempt == nil {
					level.Spec = wanted.Spec
				}
			}),
		})
	}
	for _, wanted := range slices.Concat(defaults.MandatoryFlowSchemas, defaults.SuggestedFlowSchemas, olderFlowSchemas(r)) {
		mandatory := slices.Contains(defaults.MandatoryFlowSchemas, wanted)
		objects = append(objects, Object{
			Resource: client.FlowSchemas.Resource, Wanted: wanted,
			Repair: Enforce(func(schema *flowcontrolv1.FlowSchema) {
				if settleAutoUpdate(&schema.ObjectMeta, mandatory) {
					schema.Spec = wanted.Spec
				}
			}),
		})
	}
	return objects
}

// settleAutoUpdate reports whether the server owns an object's spec, and says so in its annotation. Without a
// valid annotation, a spec that was ever changed is the user's.
func settleAutoUpdate(meta *metav1.ObjectMeta, mandatory bool) bool {
	owned, err := strconv.ParseBool(meta.Annotations[flowcontrolv1.AutoUpdateAnnotationKey])
	owned = owned || mandatory || err != nil && meta.Generation == 1
	metav1.SetMetaDataAnnotation(meta, flowcontrolv1.AutoUpdateAnnotationKey, strconv.FormatBool(owned))
	return owned
}

// olderFlowSchemas are those that Kubernetes suggests until 1.33, and the library no longer has.
func olderFlowSchemas(r *release.Release) []*flowcontrolv1.FlowSchema {
	if r.AtLeast(34) {
		return nil
	}
	account := func(name string) flowcontrolv1.Subject {
		return flowcontrolv1.Subject{
			Kind: flowcontrolv1.SubjectKindServiceAccount, ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: metav1.NamespaceSystem, Name: name},
		}
	}
	renewals := func(group string, resources ...string) flowcontrolv1.ResourcePolicyRule {
		return flowcontrolv1.ResourcePolicyRule{
			Verbs: []string{"get", "create", "update"}, APIGroups: []string{group}, Resources: resources, Namespaces: []string{flowcontrolv1.NamespaceEvery},
		}
	}
	schema := func(name, level string, precedence int32, subjects []flowcontrolv1.Subject, rules ...flowcontrolv1.ResourcePolicyRule) *flowcontrolv1.FlowSchema {
		return &flowcontrolv1.FlowSchema{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{flowcontrolv1.AutoUpdateAnnotationKey: "true"}},
			Spec: flowcontrolv1.FlowSchemaSpec{
				PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: level},
				MatchingPrecedence:         precedence,
				DistinguisherMethod:        &flowcontrolv1.FlowDistinguisherMethod{Type: flowcontrolv1.FlowDistinguisherMethodByUserType},
				Rules:                      []flowcontrolv1.PolicyRulesWithSubjects{{Subjects: subjects, ResourceRules: rules}},
			},
		}
	}
	manager := flowcontrolv1.Subject{Kind: flowcontrolv1.SubjectKindUser, User: &flowcontrolv1.UserSubject{Name: user.KubeControllerManager}}
	return []*flowcontrolv1.FlowSchema{
		schema("endpoint-controller", "workload-high", 150,
			[]flowcontrolv1.Subject{manager, account("endpoint-controller"), account("endpointslicemirroring-controller")}, renewals("", "endpoints")),
		schema("workload-leader-election", "leader-election", 200,
			[]flowcontrolv1.Subject{account(flowcontrolv1.NameAll)}, renewals("", "endpoints", "configmaps"), renewals("coordination.k8s.io", "leases")),
	}
}
