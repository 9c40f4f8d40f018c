package cgroup

import "strings"

// A node's group holds the Guaranteed pods, and beside them one tier for each other class. So the pods that were
// promised nothing together get the least share of CPU, however many they are.
const (
	GuaranteedTier = ""
	BurstableTier  = "burstable"
	BestEffortTier = "besteffort"
)

// TierOf names the child of a node's group that holds the pods of a QoS class.
func TierOf(class string) string {
	if tier := strings.ToLower(class); tier == BurstableTier || tier == BestEffortTier {
		return tier
	}
	return GuaranteedTier
}
