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
	regexp.MustCompile(`^v1\.34\S* \w+ ResourceClaim \S+ \[spec devices (constraints 0 matchAttribute\] = "Not_Valid!"|requests 0 exactly adminAccess\] = true)`),
	regexp.MustCompile(`^v1\.33\S* create ResourceClaim \S+ \[spec devices requests 0 deviceClassName\].*exactly\.allocationMode`),
	regexp.MustCompile(`^v1\.3[34]\S* \w+ EndpointSlice (core-six \[endpoints 0 addresses 0\] = "127|near \[endpoints 0 hints forNodes\] = \[)`),
	regexp.MustCompile(`^v1\.3[34]\S* update Pod observed \[status podIPs\] = \[`),
	// These differ in a field that is left empty or out, or in a warning.
	regexp.MustCompile(`^v1\.3[134]\S* (create Pod observed \[status qosClass\]|create Pod isolated \[spec containers 0 lifecycle preStop\])`),
	regexp.MustCompile(`^v1\.31\S* \w+ Pod observed \[status( conditions 0)? observedGeneration\] = 0`),
	regexp.MustCompile(`^v1\.33\S* create ResourceSlice rack \[spec devices 0 basic\]`),
	regexp.MustCompile(`^v1\.3[34]\S* create Pod w-gated \[spec affinity nodeAffinity preferred.* values 0\] = "aaaa`),
	regexp.MustCompile(`^v1\.33\S* create Pod \S+ \[spec volumes \d projected sources \d \w+ items\].*overlapping paths`),
	// Kubernetes 1.31 lets a status write change the QoS class.
	regexp.MustCompile(`^v1\.31\S* update Pod observed \[status( qosClass)?\]`),
	// Kubernetes 1.33 derives a pod's requests in another way once its limits are dropped.
	regexp.MustCompile(`^v1\.33\S* \w+ Pod (shared-budget|w-pod-resources) \[spec resources limits( hugepages-2Mi)?\] = "<dropped>"`),
}

func (r *recording) knownToDiffer(c *request) bool {
	description := r.Version + " " + r.title(c) + " " + text(c.Want)
	return slices.ContainsFunc(knownDifferences, func(known *regexp.Regexp) bool { return known.MatchString(description) })
}
