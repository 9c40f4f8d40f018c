package admission

import (
	"context"
	"errors"
	"fmt"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"
	psadmission "k8s.io/pod-security-admission/admission"
	psconfig "k8s.io/pod-security-admission/admission/api"
	psapi "k8s.io/pod-security-admission/api"
	psmetrics "k8s.io/pod-security-admission/metrics"
	"k8s.io/pod-security-admission/policy"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// podSecurity holds pods to the Pod Security Standard that their namespace's labels choose.
type podSecurity struct {
	client    client.Interface
	judge     func() (*psadmission.Admission, error)
	evaluator func() (policy.Evaluator, error)
}

func newPodSecurity(config Config) k8sadmission.Interface {
	p := &podSecurity{client: config.Client}
	p.judge = sync.OnceValues(p.newJudge)
	p.evaluator = sync.OnceValues(func() (policy.Evaluator, error) {
		latest := psapi.MajorMinorVersion(1, config.Release.Minor())
		return policy.NewEvaluator(policy.DefaultChecks(), &latest)
	})
	return plugin{validate: p.validate}
}

func (p *podSecurity) newJudge() (*psadmission.Admission, error) {
	const level, version = string(psapi.LevelPrivileged), psapi.VersionLatest
	judge := &psadmission.Admission{
		Configuration: &psconfig.PodSecurityConfiguration{Defaults: psconfig.PodSecurityDefaults{
			Enforce: level, EnforceVersion: version, Audit: level, AuditVersion: version, Warn: level, WarnVersion: version,
		}},
		Evaluator: p, NamespaceGetter: p, PodLister: p, Metrics: noMetrics{},
	}
	return judge, judge.CompleteConfiguration()
}

// EvaluatePod builds the checks only once a namespace asks for more than "privileged".
func (p *podSecurity) EvaluatePod(level psapi.LevelVersion, meta *metav1.ObjectMeta, spec *corev1.PodSpec) []policy.CheckResult {
	evaluator, err := p.evaluator()
	if err != nil {
		return []policy.CheckResult{{ForbiddenReason: "the policy could not be loaded", ForbiddenDetail: err.Error()}}
	}
	return evaluator.EvaluatePod(level, meta, spec)
}

func (p *podSecurity) GetNamespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	return client.Namespaces.On(p.client).Get(ctx, "", name)
}

func (p *podSecurity) ListPods(ctx context.Context, namespace string) ([]*corev1.Pod, error) {
	return client.Pods.On(p.client).List(ctx, namespace)
}

func (p *podSecurity) validate(ctx context.Context, a k8sadmission.Attributes) error {
	resource := a.GetResource().GroupResource()
	governed := resource == client.Namespaces.GroupResource() || psadmission.DefaultPodSpecExtractor{}.HasPodSpec(resource)
	if !governed || a.GetOperation() == k8sadmission.Delete {
		return nil
	}
	judge, err := p.judge()
	if err != nil {
		return apierrors.NewInternalError(fmt.Errorf("setting up pod security: %w", err))
	}
	request := &psapi.AttributesRecord{
		Name: a.GetName(), Namespace: a.GetNamespace(), Kind: a.GetKind(), Resource: a.GetResource(), Subresource: a.GetSubresource(),
		Operation: admissionv1.Operation(a.GetOperation()), Object: a.GetObject(), OldObject: a.GetOldObject(),
	}
	if user := a.GetUserInfo(); user != nil {
		request.Username = user.GetName()
	}
	verdict := judge.Validate(ctx, request)
	for _, text := range verdict.Warnings {
		warning.AddWarning(ctx, "", text)
	}
	for key, value := range verdict.AuditAnnotations {
		// This fails only if the key is taken, by an earlier try of the same write.
		_ = a.AddAnnotation("pod-security.kubernetes.io/"+key, value)
	}
	switch {
	case verdict.Allowed:
		return nil
	case verdict.Result == nil:
		return forbidden(a, errors.New("refused by pod security"))
	}
	return &apierrors.StatusError{ErrStatus: *verdict.Result.DeepCopy()}
}

// noMetrics stands in for the library's recorder, whose counters nothing here would publish.
type noMetrics struct{}

func (noMetrics) RecordEvaluation(psmetrics.Decision, psapi.LevelVersion, psmetrics.Mode, psapi.Attributes) {
}
func (noMetrics) RecordExemption(psapi.Attributes)   {}
func (noMetrics) RecordError(bool, psapi.Attributes) {}
