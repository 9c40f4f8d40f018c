// Package monitor is the small detached process that looks after one pod, and its client. The monitor holds the
// pod's namespaces, starts its containers, writes their logs and records their exits, so that all of these outlive
// Pinnace. It is the program itself, started again under another name.
//
// It runs from this package's init function, and must get there before the k8s.io packages spend their time and
// memory. Go initializes packages in the order of their paths, as far as their imports allow. So this package must
// not import one that needs os and sorts after k8s.io, such as net, os/exec, os/signal or path/filepath.
package monitor
