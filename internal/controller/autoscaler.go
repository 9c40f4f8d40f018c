package controller

import "time"

// AutoscalerOptions are kube-controller-manager's --horizontal-pod-autoscaler-* flags.
type AutoscalerOptions struct {
	// SyncPeriod is the time between two looks at an autoscaler. Zero means 15 seconds.
	SyncPeriod time.Duration
	// Tolerance is the fraction by which a metric may miss its target. Nil means 0.1.
	Tolerance *float64
	// DownscaleStabilization is how long a higher size is kept. Nil means 5 minutes.
	DownscaleStabilization *time.Duration
	// CPUInitializationPeriod is how long after its start a pod's CPU counts only once it is ready. Nil means 5 minutes.
	CPUInitializationPeriod *time.Duration
	// InitialReadinessDelay is the time after a pod's start in which turning unready means it never was ready. Nil means 30 seconds.
	InitialReadinessDelay *time.Duration
}
