package fairness

import "math"

// share is a level's claim on the server's seats.
type share struct {
	nominal    int
	lendable   int // how many of the nominal seats others may use while this level does not
	borrowable int // how many seats it may use beyond the nominal ones
	demand     int // the seats of its running and waiting requests
}

func percentOf(seats int, percent int32) int {
	return int(math.Round(float64(seats) * float64(percent) / 100))
}

// limits deals the seats that are lendable and unused out evenly to the levels that want more than their own. No
// limit is below the nominal one: a lender need not wait for its seats, and the borrower shrinks as its requests end.
func limits(shares []share) []int {
	limit, wanted, spare := make([]int, len(shares)), make([]int, len(shares)), 0
	for i, s := range shares {
		limit[i] = s.nominal
		spare += min(s.lendable, max(0, s.nominal-s.demand))
		wanted[i] = min(s.borrowable, max(0, s.demand-s.nominal))
	}
	for spare > 0 {
		borrowers := 0
		for _, seats := range wanted {
			borrowers += min(seats, 1)
		}
		if borrowers == 0 {
			break
		}
		portion := max(1, spare/borrowers)
		for i := range shares {
			lent := min(portion, wanted[i], spare)
			limit[i], wanted[i], spare = limit[i]+lent, wanted[i]-lent, spare-lent
		}
	}
	return limit
}
