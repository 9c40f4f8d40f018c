package api

import (
	_ "embed"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

//go:embed providers.yaml
var providerSchemas string

// Provider is a built-in infrastructure provider, by the first word of its kinds.
type Provider string

// The built-in providers.
const (
	Simulated Provider = "Simulated"
	Local     Provider = "Local"
)

// Clusters is the provider's InfrastructureCluster resource.
func (p Provider) Clusters() client.Resource {
	return resource(infrastructureGroup, string(p)+"Cluster")
}

// Machines is the provider's InfrastructureMachine resource.
func (p Provider) Machines() client.Resource {
	return resource(infrastructureGroup, string(p)+"Machine")
}

// Infrastructure is a cluster or a machine of a built-in provider.
type Infrastructure struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              InfrastructureSpec   `json:"spec,omitzero"`
	Status            InfrastructureStatus `json:"status,omitzero"`
}

// InfrastructureSpec has the fields of all those kinds. providers.yaml says which has which.
type InfrastructureSpec struct {
	ControlPlaneEndpoint clusterv1.APIEndpoint `json:"controlPlaneEndpoint,omitzero"`
	ProviderID           string                `json:"providerID,omitempty"`
	Capacity             corev1.ResourceList   `json:"capacity,omitempty"`
	ImageArchives        []string              `json:"imageArchives,omitempty"`
}

// InfrastructureStatus meets both versions of the provider contract.
type InfrastructureStatus struct {
	Ready          bool `json:"ready,omitempty"`
	Initialization struct {
		Provisioned bool `json:"provisioned"`
	} `json:"initialization,omitzero"`
	SharedStore bool                       `json:"sharedStore,omitempty"`
	Addresses   clusterv1.MachineAddresses `json:"addresses,omitempty"`
	Conditions  []metav1.Condition         `json:"conditions,omitempty"`
}

// GetConditions returns the status's conditions.
func (i *Infrastructure) GetConditions() []metav1.Condition { return i.Status.Conditions }

// SetConditions replaces them.
func (i *Infrastructure) SetConditions(conditions []metav1.Condition) {
	i.Status.Conditions = conditions
}

type props = apiextensionsv1.JSONSchemaProps

func (p Provider) definitions() ([]apiextensionsv1.CustomResourceDefinitionSpec, error) {
	var schemas struct {
		Cluster, Machine props
		MachineSpecs     map[Provider]props
	}
	if err := yaml.Unmarshal([]byte(providerSchemas), &schemas); err != nil {
		return nil, err
	}
	object := func(properties map[string]props) props { return props{Type: "object", Properties: properties} }
	text := props{Type: "string"}
	texts := props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &text}}
	schemas.Machine.Properties["spec"] = schemas.MachineSpecs[p]
	template := object(map[string]props{"apiVersion": text, "kind": text, "metadata": object(nil), "spec": object(map[string]props{
		"template": object(map[string]props{"metadata": object(map[string]props{"labels": texts, "annotations": texts}), "spec": schemas.MachineSpecs[p]}),
	})})
	return []apiextensionsv1.CustomResourceDefinitionSpec{
		providerDefinition(p.Clusters(), schemas.Cluster),
		providerDefinition(p.Machines(), schemas.Machine),
		providerDefinition(resource(infrastructureGroup, p.Machines().Kind+"Template"), template),
	}, nil
}

func providerDefinition(r client.Resource, schema props) apiextensionsv1.CustomResourceDefinitionSpec {
	old := apiextensionsv1.CustomResourceDefinitionVersion{Name: oldVersion, Served: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &schema}}
	if _, hasStatus := schema.Properties["status"]; hasStatus {
		old.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
		old.AdditionalPrinterColumns = []apiextensionsv1.CustomResourceColumnDefinition{
			{Name: "Cluster", Type: "string", JSONPath: `.metadata.labels['cluster\.x-k8s\.io/cluster-name']`},
			{Name: "Ready", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].status`},
			{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
		}
	}
	stored := old
	stored.Name, stored.Storage = storedVersion, true
	return apiextensionsv1.CustomResourceDefinitionSpec{
		Group: r.Group, Scope: apiextensionsv1.NamespaceScoped, Versions: []apiextensionsv1.CustomResourceDefinitionVersion{old, stored},
		Names: apiextensionsv1.CustomResourceDefinitionNames{
			Kind: r.Kind, ListKind: r.Kind + "List", Singular: strings.ToLower(r.Kind), Plural: r.Resource, Categories: []string{"cluster-api"},
		},
	}
}
