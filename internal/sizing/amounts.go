package sizing

import (
	"math/big"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
)

// largest is more than any machine has, and keeps sums of amounts from overflowing.
const largest = 1 << 52

// Amount returns an entry of a list in millicores or bytes, and 0 if it is missing.
func Amount(list corev1.ResourceList, name corev1.ResourceName) int64 {
	value, scale := list[name], resource.Scale(0)
	if name == corev1.ResourceCPU {
		scale = resource.Milli
	}
	if value.Cmp(*resource.NewScaledQuantity(largest, scale)) > 0 {
		return largest
	}
	return max(value.ScaledValue(scale), 0)
}

// Quantity is the reverse of Amount.
func Quantity(name corev1.ResourceName, amount int64) resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case amount%1024 == 0 && amount%1e6 != 0:
		return *resource.NewQuantity(amount, resource.BinarySI)
	}
	return *resource.NewQuantity(amount, resource.DecimalSI)
}

// Allowed brings an amount within a policy's minAllowed and maxAllowed, of which zero means none.
func Allowed(policy vpa.ContainerPolicy, name corev1.ResourceName, amount int64) int64 {
	return atMost(max(amount, Amount(policy.MinAllowed, name)), Amount(policy.MaxAllowed, name))
}

// atMost takes zero for no bound.
func atMost(amount, bound int64) int64 {
	if bound == 0 {
		return amount
	}
	return min(amount, bound)
}

// scaled returns amount × numerator ÷ denominator, rounded down.
func scaled(amount, numerator, denominator int64) int64 {
	result := new(big.Int).Mul(big.NewInt(amount), big.NewInt(numerator))
	if result.Div(result, big.NewInt(denominator)); !result.IsInt64() {
		return largest
	}
	return min(result.Int64(), largest)
}
