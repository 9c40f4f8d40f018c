package main

import (
	"context"
	"errors"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// admitter gives a Widget two replicas by default, and insists on a fixed image.
type admitter struct{}

func (admitter) Default(_ context.Context, widget *Widget) error {
	if widget.Spec.Replicas == 0 {
		widget.Spec.Replicas = 2
	}
	return nil
}

func (admitter) ValidateCreate(_ context.Context, widget *Widget) (admission.Warnings, error) {
	if strings.HasSuffix(widget.Spec.Image, ":latest") {
		return nil, errors.New("spec.image must name a version, not latest")
	}
	return nil, nil
}

func (a admitter) ValidateUpdate(ctx context.Context, _, widget *Widget) (admission.Warnings, error) {
	return a.ValidateCreate(ctx, widget)
}

func (admitter) ValidateDelete(context.Context, *Widget) (admission.Warnings, error) { return nil, nil }
