package controller

import (
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Seconds converts a number of seconds from the API, saturating where a duration would overflow.
func Seconds[N int32 | int64](seconds N) time.Duration {
	return time.Duration(min(int64(seconds), math.MaxInt64/int64(time.Second))) * time.Second
}

// Selector converts a label selector. One that is missing or invalid selects nothing.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	converted, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return converted
}

// Portion resolves a number or a percentage of total. One that is missing or invalid is 0.
func Portion(value *intstr.IntOrString, total int, roundUp bool) int {
	portion, _ := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp)
	return portion
}

// Optional returns a pointer to a text, or nil for the empty one.
func Optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
