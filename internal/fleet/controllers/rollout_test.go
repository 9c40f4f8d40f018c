package controllers

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A model set's machines are starting, available or leaving, and move on at random.
type modelSet struct{ asked, starting, available, leaving int32 }

func (s *modelSet) follow(asked int32, random *rand.Rand) {
	s.asked = asked
	for s.starting+s.available > asked {
		if s.leaving++; s.starting > 0 {
			s.starting--
		} else {
			s.available--
		}
	}
	s.starting += max(0, asked-s.standing().present)
	started := random.Int32N(s.starting + 1)
	s.starting, s.available, s.leaving = s.starting-started, s.available+started, random.Int32N(s.leaving+1)
}

func (s *modelSet) standing() standing {
	return standing{asked: s.asked, present: s.starting + s.available + s.leaving, available: s.available}
}

func TestRolloutsEndAndKeepTheirLimits(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		wanted, surge := 1+random.Int32N(8), random.Int32N(3)
		l := limits{wanted: wanted, most: wanted + surge, leastAvailable: max(0, wanted-max(random.Int32N(3), 1-surge))}
		oldest := random.Int32N(wanted + 1)
		sets := []*modelSet{{asked: oldest, available: oldest}, {asked: wanted - oldest, available: wanted - oldest}, {}}
		for step := 0; sets[2].available < wanted || sets[0].standing().present+sets[1].standing().present > 0; step++ {
			var present, available int32
			for i, asked := range roll(l, []standing{sets[0].standing(), sets[1].standing(), sets[2].standing()}) {
				sets[i].follow(asked, random)
				present, available = present+sets[i].standing().present, available+sets[i].available
			}
			if present > l.most || available < l.leastAvailable || step > 1000 {
				t.Fatalf("seed %d, step %d: %d machines, %d available, with the limits %+v", seed, step, present, available, l)
			}
		}
	}
}

func TestOnDeleteReplacesOnlyWhatHasGone(t *testing.T) {
	for _, test := range []struct {
		wanted int32
		sets   []standing
		want   []int32
	}{
		{3, []standing{{asked: 3, present: 3}, {}}, []int32{3, 0}},
		{3, []standing{{asked: 3, present: 2}, {}}, []int32{2, 1}},
		{5, []standing{{asked: 2, present: 2}, {asked: 1, present: 1}}, []int32{2, 3}},
		{2, []standing{{asked: 2, present: 2}, {asked: 1, present: 1}}, []int32{1, 1}},
	} {
		if got := keep(test.wanted, test.sets); !slices.Equal(got, test.want) {
			t.Errorf("%d of %+v: got %v, want %v", test.wanted, test.sets, got, test.want)
		}
	}
}

func TestKubeconfigSecretsRunNoProgramAndReadNoFile(t *testing.T) {
	for user, usable := range map[string]bool{`{token: abc}`: true, `{tokenFile: token}`: false, `{exec: {command: "true"}}`: false} {
		_, err := inlineConfig([]byte(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
 clusters: [{name: c, cluster: {server: "https://127.0.0.1"}}], users: [{name: u, user: ` + user + `}]}`))
		if (err == nil) != usable {
			t.Errorf("%s: %v", user, err)
		}
	}
}
