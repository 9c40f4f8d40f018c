package vpa

import (
	_ "embed"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The schemas of the two kinds, in YAML.
var (
	//go:embed autoscaler.yaml
	AutoscalerSchema string
	//go:embed checkpoint.yaml
	CheckpointSchema string
)

// AutoscalerDefinition defines VerticalPodAutoscaler, but for its schema.
func AutoscalerDefinition() *apiextensionsv1.CustomResourceDefinition {
	const target = ".status.recommendation.containerRecommendations[0].target"
	return definition("VerticalPodAutoscaler", "vpa", apiextensionsv1.CustomResourceDefinitionVersion{
		Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		AdditionalPrinterColumns: []apiextensionsv1.CustomResourceColumnDefinition{
			{Name: "Mode", Type: "string", JSONPath: ".spec.updatePolicy.updateMode"},
			{Name: "CPU", Type: "string", JSONPath: target + ".cpu"},
			{Name: "Mem", Type: "string", JSONPath: target + ".memory"},
			{Name: "Provided", Type: "string", JSONPath: ".status.conditions[?(@.type=='RecommendationProvided')].status"},
			{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
			{Name: "MinReplicas", Type: "integer", JSONPath: ".spec.updatePolicy.minReplicas", Priority: 1},
			{Name: "OOMSeconds", Type: "integer", JSONPath: ".spec.updatePolicy.evictAfterOOMSeconds", Priority: 1},
		},
	})
}

// CheckpointDefinition defines VerticalPodAutoscalerCheckpoint, but for its schema.
func CheckpointDefinition() *apiextensionsv1.CustomResourceDefinition {
	return definition("VerticalPodAutoscalerCheckpoint", "vpacheckpoint", apiextensionsv1.CustomResourceDefinitionVersion{})
}

func definition(kind, shortName string, version apiextensionsv1.CustomResourceDefinitionVersion) *apiextensionsv1.CustomResourceDefinition {
	singular := strings.ToLower(kind)
	version.Name, version.Served, version.Storage = GroupVersion.Version, true, true
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: singular + "s." + GroupVersion.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: GroupVersion.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind: kind, ListKind: kind + "List", Singular: singular, Plural: singular + "s", ShortNames: []string{shortName},
			},
			Versions:   []apiextensionsv1.CustomResourceDefinitionVersion{version},
			Conversion: &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter},
		},
	}
}
