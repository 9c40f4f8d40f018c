package fairness

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
)

const wildcard = "*"

func matches(schema *flowcontrolv1.FlowSchema, caller user.Info, info *request.RequestInfo) bool {
	return slices.ContainsFunc(schema.Spec.Rules, func(rule flowcontrolv1.PolicyRulesWithSubjects) bool {
		if !slices.ContainsFunc(rule.Subjects, func(subject flowcontrolv1.Subject) bool { return isSubject(subject, caller) }) {
			return false
		}
		if info.IsResourceRequest {
			return slices.ContainsFunc(rule.ResourceRules, func(r flowcontrolv1.ResourcePolicyRule) bool { return coversResource(r, info) })
		}
		return slices.ContainsFunc(rule.NonResourceRules, func(r flowcontrolv1.NonResourcePolicyRule) bool {
			return includes(r.Verbs, info.Verb) && slices.ContainsFunc(r.NonResourceURLs, func(url string) bool { return coversPath(url, info.Path) })
		})
	})
}

func isSubject(subject flowcontrolv1.Subject, caller user.Info) bool {
	switch subject.Kind {
	case flowcontrolv1.SubjectKindUser:
		return subject.User.Name == wildcard || subject.User.Name == caller.GetName()
	case flowcontrolv1.SubjectKindGroup:
		return subject.Group.Name == wildcard || slices.Contains(caller.GetGroups(), subject.Group.Name)
	}
	rest, isAccount := strings.CutPrefix(caller.GetName(), serviceaccount.ServiceAccountUsernamePrefix)
	namespace, name, _ := strings.Cut(rest, ":")
	account := subject.ServiceAccount
	return isAccount && account.Namespace == namespace && (account.Name == wildcard || account.Name == name)
}

func coversResource(rule flowcontrolv1.ResourcePolicyRule, info *request.RequestInfo) bool {
	resource := info.Resource
	if info.Subresource != "" {
		resource += "/" + info.Subresource
	}
	inScope := info.Namespace == "" && rule.ClusterScope || info.Namespace != "" && includes(rule.Namespaces, info.Namespace)
	return inScope && includes(rule.Verbs, info.Verb) && includes(rule.APIGroups, info.APIGroup) && includes(rule.Resources, resource)
}

// coversPath takes a URL to cover all that lies below it, with or without a final star.
func coversPath(url, path string) bool {
	return url == wildcard || url == path || strings.HasPrefix(path, strings.TrimSuffix(strings.TrimSuffix(url, wildcard), "/")+"/")
}

func includes(values []string, value string) bool {
	return slices.Contains(values, wildcard) || slices.Contains(values, value)
}

// flowOf names the flow that a request belongs to within its schema. The hash picks the flow's queues.
func flowOf(schema *flowcontrolv1.FlowSchema, caller user.Info, info *request.RequestInfo) (flow string, hash uint64) {
	switch method := schema.Spec.DistinguisherMethod; {
	case method == nil:
	case method.Type == flowcontrolv1.FlowDistinguisherMethodByUserType:
		flow = caller.GetName()
	default:
		flow = info.Namespace
	}
	sum := sha256.Sum256([]byte(schema.Name + "\x00" + flow))
	return flow, binary.LittleEndian.Uint64(sum[:])
}
