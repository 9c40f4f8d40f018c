package parity

import (
	"regexp"
	"slices"
)

// knownDifferences match a version, a question and Kubernetes' answer where Pinnace is meant to answer otherwise. They
// are counted, and fail no test. docs/differences.md lists them.
var knownDifferences = []*regexp.Regexp{
	// Kubernetes keeps these while their gates are off.
	regexp.MustCompile(`^v1\.3[34]\S* \w+ ResourceClaim tolerant `),
	regexp.MustCompile(`^v1\.31\S* update Job \S+ \[spec managedBy\]`),
	// Kubernetes 1.31 refuses every change to the spec of a pod whose containers have claims.
	regexp.MustCompile(`^v1\.31\S* update Pod placement \[spec`),
	// Kubernetes counts the files of a projected source again if the next has none.
	regexp.MustCompile(`overlapping paths: \S+ \(Secret \S+\) with \S+ \(Secret`),
	// Pinnace checks the form of a field that the version lacks.
	regexp.MustCompile(`^v1\.31\S* \w+ Pod \S+ \[spec resources (limits|requests) `),
	// Kubernetes 1.34 takes any restartPolicy of an init container.
	regexp.MustCompile(`^v1\.34\S* .* initContainers \d restartPolicy\]`),
	// These differ in one cause of a refusal, or in the generation after a change to a field that is dropped.
	regexp.MustCompile(`^v1\.3[34]\S* \w+ ResourceSlice \S+ \[spec (nodeName\] = ""|allNodes\] = false|devices 0 taints)`),
	regexp.MustCompile(`^v1\.31\S* .*matchAttribute\.domain`),
	regexp.MustCompile(`^v1\.3[34]\S* create HorizontalPodAutoscaler .*Tolerance`),
}

func (r *recording) knownToDiffer(c *request) bool {
	description := r.Version + " " + r.title(c) + " " + text(c.Want)
	return slices.ContainsFunc(knownDifferences, func(known *regexp.Regexp) bool { return known.MatchString(description) })
}
