package check

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Severity says whether a finding stands in the way.
type Severity string

// The severities.
const (
	Blocking Severity = "blocking"
	Warning  Severity = "warning"
)

// Rule names a kind of finding. Scripts depend on these names.
type Rule string

// The rules.
const (
	RemovedAPI        Rule = "removed-api"
	DeprecatedAPI     Rule = "deprecated-api"
	UnavailableAPI    Rule = "unavailable-api"
	GitRepoVolume     Rule = "gitrepo-volume"
	MountableSecrets  Rule = "enforce-mountable-secrets"
	ClassicDRA        Rule = "classic-dra"
	DRADowngrade      Rule = "dra-downgrade"
	FeatureGate       Rule = "feature-gate"
	CloudProvider     Rule = "cloud-provider"
	RunOnce           Rule = "run-once"
	RSAKeyExchange    Rule = "rsa-key-exchange"
	NodeSkew          Rule = "node-skew"
	Kubectl           Rule = "kubectl"
	SkippedMinor      Rule = "skipped-minor"
	WebhookReview     Rule = "webhook-review-version"
	BudgetBlocksDrain Rule = "budget-blocks-drain"
	NoBudget          Rule = "stateful-without-budget"
	Refused           Rule = "rehearsal-refused"
	LostField         Rule = "rehearsal-lost-field"
	NewWarning        Rule = "rehearsal-warning"
	Unschedulable     Rule = "rehearsal-unschedulable"
)

// Place says where something was found. Parts that do not apply are empty.
type Place struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
	// Within names what holds the object or the fact, such as a Helm release or an annotation.
	Within string `json:"within,omitempty"`
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
}

func (p Place) subject() string {
	subject := strings.TrimSpace(p.Kind + " " + path.Join(p.Namespace, p.Name))
	if p.Within != "" && subject != "" {
		return subject + ", in " + p.Within
	}
	return subject + p.Within
}

func (p Place) String() string {
	file := p.File
	if p.Line > 0 {
		file = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	if subject := p.subject(); file == "" || subject == "" {
		return file + subject
	}
	return file + ": " + p.subject()
}

// Finding is one hazard.
type Finding struct {
	Rule     Rule     `json:"rule"`
	Severity Severity `json:"severity"`
	Place
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Gap is something that could not be checked.
type Gap struct {
	Place
	Reason string `json:"reason"`
}

// Report is the result of a check.
type Report struct {
	Source    Version   `json:"source,omitempty"` // the live cluster's
	Target    Version   `json:"target"`
	Objects   int       `json:"objects"`
	Findings  []Finding `json:"findings"`
	Unchecked []Gap     `json:"unchecked"`
	// Notes say how far the check reaches.
	Notes []string `json:"notes,omitempty"`
}

// Add records a finding.
func (r *Report) Add(rule Rule, severity Severity, at Place, message, fix string) {
	r.Findings = append(r.Findings, Finding{Rule: rule, Severity: severity, Place: at, Message: message, Fix: fix})
}

// Sort puts the blocking findings first, and otherwise goes by place.
func (r *Report) Sort() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	r.Findings = slices.Compact(r.Findings)
}

// Blocking lists the findings that stand in the way.
func (r *Report) Blocking() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity != Blocking })
}

// The exit statuses of a check.
const (
	StatusClear      = 0
	StatusBlocked    = 1
	StatusIncomplete = 2
)

// Status is the verdict. One blocking finding settles it, however much else is unchecked.
func (r *Report) Status() int {
	switch {
	case len(r.Blocking()) > 0:
		return StatusBlocked
	case len(r.Unchecked) > 0:
		return StatusIncomplete
	}
	return StatusClear
}
