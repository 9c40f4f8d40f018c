package usage

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	quotamath "k8s.io/apiserver/pkg/quota/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Meter adds up the use of one quota. It remembers each object's share, so that a reading works out only those that
// have changed. The zero value is ready, for one goroutine at a time.
type Meter struct {
	spec    *corev1.ResourceQuotaSpec // that the tallies are for
	tallies map[schema.GroupResource]*tally
}

type tally struct {
	total    corev1.ResourceList
	shares   map[types.UID]*share
	readings uint64
}

type share struct {
	version string
	amounts corev1.ResourceList
	expires time.Time // zero if time does not change the amounts
	seen    uint64    // the last reading that had the object
}

// Reading is what the objects of one resource use.
type Reading struct {
	Used    corev1.ResourceList // has each of the resource's Entries
	Expires time.Time           // when it changes even if no object does; zero for never
}

// Read measures objects, which must be all of one resource in the quota's namespace.
func (m *Meter) Read(r *release.Release, quota *corev1.ResourceQuota, of schema.GroupResource, objects []client.Object, now time.Time) Reading {
	t := m.tallyFor(quota, of)
	t.readings++
	var reading Reading
	for _, obj := range objects {
		s := t.shares[obj.GetUID()]
		if s == nil {
			s = &share{}
			t.shares[obj.GetUID()] = s
		}
		if s.version != obj.GetResourceVersion() || !s.expires.IsZero() && !now.Before(s.expires) {
			amounts := Of(r, quota, of, obj, now)
			t.total = quotamath.Add(quotamath.Subtract(t.total, s.amounts), amounts)
			*s = share{version: obj.GetResourceVersion(), amounts: amounts}
			if ends := expiry(obj); ends.After(now) {
				s.expires = ends
			}
		}
		s.seen = t.readings
		if !s.expires.IsZero() && (reading.Expires.IsZero() || s.expires.Before(reading.Expires)) {
			reading.Expires = s.expires
		}
	}
	if len(t.shares) > len(objects) {
		t.dropUnseen()
	}
	reading.Used = corev1.ResourceList{}
	for _, name := range Entries(quota, of) {
		reading.Used[name] = t.total[name].DeepCopy()
	}
	return reading
}

func (t *tally) dropUnseen() {
	for uid, s := range t.shares {
		if s.seen != t.readings {
			t.total = quotamath.Subtract(t.total, s.amounts)
			delete(t.shares, uid)
		}
	}
}

// tallyFor starts afresh if the quota's spec has changed. A quota has no generation to tell by.
func (m *Meter) tallyFor(quota *corev1.ResourceQuota, of schema.GroupResource) *tally {
	if m.spec == nil || !equality.Semantic.DeepEqual(m.spec, &quota.Spec) {
		*m = Meter{spec: &quota.Spec, tallies: map[schema.GroupResource]*tally{}}
	}
	if m.tallies[of] == nil {
		m.tallies[of] = &tally{shares: map[types.UID]*share{}}
	}
	return m.tallies[of]
}
