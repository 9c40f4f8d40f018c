package vpa

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinnace-k8s/pinnace/internal/quantity"
)

func TestAnExtremeQuantityIsNotParsed(t *testing.T) {
	var obj unstructured.Unstructured
	if err := obj.UnmarshalJSON([]byte(`{"kind":"VerticalPodAutoscaler","spec":{"resourcePolicy":{"containerPolicies":[{"minAllowed":{"cpu":"1e-9999"}}]}}}`)); err != nil {
		t.Fatal(err)
	}
	if _, err := Decode[Autoscaler](&obj); !errors.Is(err, quantity.ErrExtreme) {
		t.Errorf("got %v", err)
	}
}
