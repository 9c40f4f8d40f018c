package services

import (
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/network"
)

// An owner is an object that has routes.
type owner struct{ kind, namespace, name string }

func (o owner) String() string {
	if o.namespace == "" {
		return o.name
	}
	return o.kind + " " + o.namespace + "/" + o.name
}

// claims gives each frontend to the first owner that asks for it.
type claims struct {
	asked map[owner][]network.Frontend
	lines map[network.Frontend][]owner // the holder, and then those that wait
}

func newClaims() claims {
	return claims{asked: map[owner][]network.Frontend{}, lines: map[network.Frontend][]owner{}}
}

// ask replaces what an owner asks for. It returns the routes that are granted, the frontends that the owner has
// given up, and those who hold them now.
func (c claims) ask(o owner, routes []network.Route) (granted []network.Route, released []network.Frontend, heirs []owner) {
	var asked []network.Frontend
	for _, route := range routes {
		f := route.Frontend
		if slices.Contains(asked, f) {
			continue
		}
		if asked = append(asked, f); !slices.Contains(c.lines[f], o) {
			c.lines[f] = append(c.lines[f], o)
		}
		if c.holder(f) == o {
			granted = append(granted, route)
		}
	}
	for _, f := range c.asked[o] {
		if slices.Contains(asked, f) {
			continue
		}
		held := c.holder(f) == o
		if held {
			released = append(released, f)
		}
		if c.lines[f] = slices.DeleteFunc(c.lines[f], func(other owner) bool { return other == o }); len(c.lines[f]) == 0 {
			delete(c.lines, f)
		} else if held {
			heirs = append(heirs, c.holder(f))
		}
	}
	if c.asked[o] = asked; len(asked) == 0 {
		delete(c.asked, o)
	}
	return granted, released, heirs
}

// holder takes a frontend that someone has asked for.
func (c claims) holder(f network.Frontend) owner { return c.lines[f][0] }

// denied lists what an owner waits for.
func (c claims) denied(o owner) []network.Frontend {
	return slices.DeleteFunc(slices.Clone(c.asked[o]), func(f network.Frontend) bool { return c.holder(f) == o })
}
