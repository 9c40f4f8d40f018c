// Package kubelettest runs real Kubernetes with one real node, in the namespaces of an isolated test.
package kubelettest
