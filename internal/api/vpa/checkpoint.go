package vpa

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CheckpointVersion names the layout of the histograms' buckets, which is that of Kubernetes' own recommender.
const CheckpointVersion = "v3"

// Checkpoint is a VerticalPodAutoscalerCheckpoint. checkpoint.yaml describes its fields.
type Checkpoint struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              CheckpointSpec   `json:"spec"`
	Status            CheckpointStatus `json:"status"`
}

// CheckpointSpec says whose usage a checkpoint holds.
type CheckpointSpec struct {
	VPAObjectName string `json:"vpaObjectName"`
	ContainerName string `json:"containerName"`
}

// CheckpointStatus is the usage of one container in all of an autoscaler's pods.
type CheckpointStatus struct {
	Version           string      `json:"version"`
	LastUpdateTime    metav1.Time `json:"lastUpdateTime"`
	CPUHistogram      Histogram   `json:"cpuHistogram"`
	MemoryHistogram   Histogram   `json:"memoryHistogram"`
	FirstSampleStart  metav1.Time `json:"firstSampleStart"`
	LastSampleStart   metav1.Time `json:"lastSampleStart"`
	TotalSamplesCount int64       `json:"totalSamplesCount"`
}

// Histogram holds the buckets' weights in proportion to each other, by their numbers.
type Histogram struct {
	ReferenceTimestamp metav1.Time      `json:"referenceTimestamp"`
	BucketWeights      map[string]int64 `json:"bucketWeights,omitempty"`
	TotalWeight        float64          `json:"totalWeight"`
}
