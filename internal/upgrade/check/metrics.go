package check

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const deprecatedAPIMetric = "apiserver_requested_deprecated_apis"

var metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)

// requestedAPI is a deprecated API that some client has used since the server started.
type requestedAPI struct {
	schema.GroupVersionResource
	subresource string
	removed     Version
}

func (r reader) readMetrics(ctx context.Context) {
	result := r.raw.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").Do(ctx)
	if err := result.Error(); err != nil {
		r.missed("the cluster's /metrics", err)
		return
	}
	data, _ := result.Raw() // the same error
	r.Server.Gates = map[string]bool{}
	for line := range strings.SplitSeq(string(data), "\n") {
		name, rest, _ := strings.Cut(line, "{")
		if name != deprecatedAPIMetric && name != "kubernetes_feature_enabled" {
			continue
		}
		labels, isSet := map[string]string{}, strings.HasSuffix(rest, "} 1")
		for _, match := range metricLabel.FindAllStringSubmatch(rest, -1) {
			labels[match[1]] = match[2]
		}
		if name != deprecatedAPIMetric {
			r.Server.Gates[labels["name"]] = isSet
		} else if isSet {
			resource := schema.GroupVersionResource{Group: labels["group"], Version: labels["version"], Resource: labels["resource"]}
			r.Server.requested = append(r.Server.requested, requestedAPI{resource, labels["subresource"], parseVersion(labels["removed_release"])})
		}
	}
}

func (e *examination) checkRequestedAPIs() {
	for _, api := range e.live.requested {
		kind, known := e.apis.kindOf(api.GroupVersionResource)
		life := e.apis[kind]
		if !known {
			kind, life = api.GroupVersion().WithKind(api.Resource), lifetime{removed: api.removed}
		}
		// Where it is the best version that there is, the control plane and this check use it too.
		avoidable := !slices.Contains(e.live.listed, api.GroupVersionResource)
		rule, fate := DeprecatedAPI, life.fate(e.Target)
		if life.isRemovedIn(e.Target) {
			rule = RemovedAPI
		}
		at := Place{APIVersion: api.GroupVersion().String(), Kind: kind.Kind, Within: "the metric " + deprecatedAPIMetric}
		e.Add(rule, blockingIf(rule == RemovedAPI && avoidable), at,
			fmt.Sprintf("Since the API server started, a client has asked for %s in %s, which %s.", path.Join(api.Resource, api.subresource), at.APIVersion, fate),
			"Find the client in the audit log, by the annotation k8s.io/deprecated. "+e.apis.advice(kind, e.Target)+" The metric is cleared when the server restarts.")
	}
}
