//go:build !invariants

package store

// seal costs nothing without the invariants tag.
type seal struct{}

func (*Entry) setSeal()    {}
func (*Entry) checkSeal()  {}
func (*Store) checkSeals() {}
