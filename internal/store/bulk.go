package store

import "errors"

// CreateAll stores new objects with one sync. Each succeeds or fails by itself.
func (s *Store) CreateAll(writes []Write) error {
	batch := make([]*pending, len(writes))
	for i, write := range writes {
		var err error
		if batch[i], err = s.prepare(write); err != nil {
			return err
		}
		batch[i].done = make(chan struct{})
	}
	if s.Shared() {
		return s.swapAll(batch)
	}
	s.queueMu.Lock()
	s.queue = append(s.queue, batch...)
	s.queueMu.Unlock()
	s.turn <- struct{}{}
	s.commitWaiting()
	var errs []error
	for _, p := range batch {
		<-p.done
		errs = append(errs, p.err)
	}
	return errors.Join(errs...)
}
