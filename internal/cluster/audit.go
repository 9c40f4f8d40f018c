package cluster

import (
	"context"

	"github.com/pinnace-k8s/pinnace/internal/audit"
)

// openAudit comes before anything is written, so that the log misses nothing.
func (c *Cluster) openAudit(context.Context) (err error) {
	if c.config.Audit == (audit.Config{}) {
		return nil
	}
	if c.auditor, err = audit.Open(c.config.Audit, c.log); err == nil {
		c.onClose(c.auditor.Close)
	}
	return err
}

func (c *Cluster) auditRequests(context.Context) error {
	if c.auditor != nil {
		c.api.Audit(c.auditor)
	}
	return nil
}
