//go:build !invariants

package store

// ChecksInvariants is set by the invariants build tag, under which shortcuts are checked against the long way.
const ChecksInvariants = false

// seal costs nothing without the invariants tag.
type seal struct{}

func (*Entry) setSeal()    {}
func (*Entry) checkSeal()  {}
func (*Store) checkSeals() {}
