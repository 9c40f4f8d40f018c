// Package check finds what would break if manifests or a cluster were taken to another Kubernetes version. It only
// reads, through the public API, so it works on any cluster.
package check

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"k8s.io/client-go/rest"
)

// oldestMinor is the first release that removed API versions.
const oldestMinor = 16

// Version is a Kubernetes minor version, such as 32 for 1.32. Zero means unknown.
type Version int

func (v Version) String() string { return "1." + strconv.Itoa(int(v)) }

// MarshalText gives the version as people write it.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

var versionPattern = regexp.MustCompile(`^v?1\.(\d{1,3})([.+-].*)?$`)

func parseVersion(text string) Version {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	minor, _ := strconv.Atoi(match[1]) // three digits at most
	return Version(minor)
}

// ParseTarget accepts 1.32, v1.32 and 1.32.3, for the versions whose APIs are known.
func ParseTarget(text string) (Version, error) {
	target := parseVersion(text)
	if target < oldestMinor || target > newestMinor {
		return 0, fmt.Errorf("cannot check for Kubernetes %q: give a version from %s to %s", text, Version(oldestMinor), Version(newestMinor))
	}
	return target, nil
}

// Cluster checks a live cluster. An error means that it could not begin; the report lists what else it could not read.
func Cluster(ctx context.Context, config *rest.Config, version string) (*Report, error) {
	target, err := ParseTarget(version)
	if err != nil {
		return nil, err
	}
	var inventory Inventory
	if err := inventory.AddCluster(ctx, config, ForChecking); err != nil {
		return nil, err
	}
	return Examine(&inventory, target), nil
}

// examination is one run of all rules.
type examination struct {
	*Report
	apis  apiTable
	gates *gateTable // made on first use
	live  *Server    // nil if there are only files
}

// Examine applies every rule to an inventory.
func Examine(inventory *Inventory, target Version) *Report {
	e := &examination{Report: &Report{Target: target, Objects: len(inventory.Objects)}, apis: newAPITable(), live: inventory.Server}
	e.Unchecked = append(e.Unchecked, inventory.Unread...)
	if e.live != nil {
		e.Source = e.live.Version
		e.checkStep()
		e.checkRequestedAPIs()
		e.checkServerGates()
	}
	for _, obj := range inventory.Objects {
		e.checkObject(obj)
	}
	for _, file := range inventory.flagFiles {
		e.checkFlagFile(file)
	}
	e.checkBudgets(inventory.Objects)
	e.Sort()
	return e.Report
}

func (e *examination) checkObject(obj Object) {
	e.checkAPIVersion(obj)
	e.checkRecordedVersions(obj)
	e.checkDeviceAllocation(obj)
	e.checkPodSpec(obj)
	e.checkComponentConfig(obj)
	switch obj.GroupVersionKind().GroupKind().String() {
	case "Secret":
		e.checkHelmRelease(obj)
	case "ConfigMap":
		e.checkHelmRelease(obj)
		e.checkEmbeddedConfigs(obj)
	case "ServiceAccount":
		e.checkMountableSecrets(obj)
	case "Node":
		e.checkKubeletSkew(obj)
	case "Config", "Preference.kubectl.config.k8s.io":
		e.checkPreferences(obj)
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		e.checkAdmissionReviews(obj)
	case "CustomResourceDefinition.apiextensions.k8s.io":
		e.checkConversionReviews(obj)
	}
}

// blockingFrom is the severity of something that a version stops.
func (e *examination) blockingFrom(version Version) Severity { return blockingIf(e.Target >= version) }

func blockingIf(blocks bool) Severity {
	if blocks {
		return Blocking
	}
	return Warning
}
