package local

import "github.com/pinnace-k8s/pinnace/internal/client"

// InTerm returns a leader's version of a client of this package. Its writes, and those of the clients derived from it,
// fail once the term is over.
func InTerm(c client.Interface, term int64) client.Interface {
	bound := *c.(*localClient)
	bound.term = term
	return &bound
}
