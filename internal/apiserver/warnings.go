package apiserver

import (
	"net/http"
	"slices"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Clients and proxies limit the size of headers. Past the budget, warnings are first shortened and then dropped.
const (
	warningBudget     = 4096
	shortWarningRunes = 256
	miscWarningCode   = 299
)

// warnings turns a request's warnings into headers.
type warnings struct {
	header http.Header

	mu        sync.Mutex
	texts     []string
	runes     int
	shortened bool
}

func (w *warnings) AddWarning(_, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if text == "" || w.shortened && w.runes >= warningBudget || slices.Contains(w.texts, text) {
		return
	}
	w.texts = append(w.texts, text)
	if w.shortened || w.runes+len([]rune(text)) <= warningBudget {
		w.send(text)
		return
	}
	w.shortened, w.runes = true, 0
	w.header.Del("Warning")
	for _, text := range w.texts {
		w.send(text)
	}
}

func (w *warnings) send(text string) {
	runes := []rune(text)
	if w.shortened {
		runes = runes[:min(len(runes), shortWarningRunes)]
	}
	if header, err := utilnet.NewWarningHeader(miscWarningCode, "", string(runes)); err == nil {
		w.runes += len(runes)
		w.header.Add("Warning", header)
	}
}
