package verticalscaling

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
)

const (
	halfLife     = 24 * time.Hour
	bucketGrowth = 1.05
	// buckets reach 1,000 cores and a terabyte.
	buckets = 176
	// heaviest is the weight of the heaviest bucket in a checkpoint.
	heaviest = 10000
)

// histogram holds amounts in buckets that grow in width, with weights that fade with age.
type histogram struct {
	firstWidth float64
	weights    map[int]float64
	reference  time.Time // at which the weights hold
}

func newHistogram(firstWidth float64) histogram {
	return histogram{firstWidth: firstWidth, weights: map[int]float64{}}
}

// fade moves the reference forward to now.
func (h *histogram) fade(now time.Time) {
	if !now.After(h.reference) {
		return
	}
	factor := math.Exp2(-float64(now.Sub(h.reference)) / float64(halfLife))
	for bucket := range h.weights {
		if h.weights[bucket] *= factor; h.weights[bucket] == 0 {
			delete(h.weights, bucket)
		}
	}
	h.reference = now
}

func (h *histogram) add(amount int64, weight float64, now time.Time) {
	h.fade(now)
	bucket := math.Log1p(float64(amount)*(bucketGrowth-1)/h.firstWidth) / math.Log(bucketGrowth)
	h.weights[min(int(bucket), buckets-1)] += weight
}

func (h *histogram) total() (total float64) {
	for _, weight := range h.weights {
		total += weight
	}
	return total
}

// percentile returns the end of the bucket that holds a percentile, from 0 to 1, and 0 if there are no samples.
func (h *histogram) percentile(fraction float64) (amount float64) {
	// The allowance keeps the order of additions from deciding a tie.
	left := h.total() * (fraction - 1e-9)
	for _, bucket := range slices.Sorted(maps.Keys(h.weights)) {
		amount = h.firstWidth * (math.Pow(bucketGrowth, float64(bucket+1)) - 1) / (bucketGrowth - 1)
		if left -= h.weights[bucket]; left <= 0 {
			break
		}
	}
	return amount
}

func (h *histogram) clone() histogram {
	return histogram{firstWidth: h.firstWidth, weights: maps.Clone(h.weights), reference: h.reference}
}

func (h *histogram) save() vpa.Histogram {
	saved := vpa.Histogram{ReferenceTimestamp: metav1.NewTime(h.reference), TotalWeight: h.total(), BucketWeights: map[string]int64{}}
	var most float64
	for _, weight := range h.weights {
		most = max(most, weight)
	}
	for bucket, weight := range h.weights {
		if share := int64(math.Round(weight / most * heaviest)); share > 0 {
			saved.BucketWeights[strconv.Itoa(bucket)] = share
		}
	}
	return saved
}

// load passes over what makes no sense: anyone with the right may have written the checkpoint.
func (h *histogram) load(saved vpa.Histogram) {
	for name, share := range saved.BucketWeights {
		if bucket, err := strconv.Atoi(name); err == nil && bucket >= 0 && bucket < buckets && share > 0 && saved.TotalWeight > 0 {
			h.weights[bucket] = float64(share)
		}
	}
	shares := h.total()
	for bucket := range h.weights {
		h.weights[bucket] *= saved.TotalWeight / shares
	}
	h.reference = saved.ReferenceTimestamp.Time
}
