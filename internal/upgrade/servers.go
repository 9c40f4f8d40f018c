package upgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// patience is how long a server may take to restart, or the nodes to follow.
const patience = 5 * time.Minute

// Server is one of a cluster's servers, as its administrator reaches it.
type Server struct {
	config *rest.Config
	api    rest.Interface
}

// NewServer sends no request yet.
func NewServer(config *rest.Config) (*Server, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, patience
	served, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Server{config, served.RESTClient()}, nil
}

func (s *Server) String() string { return s.config.Host }

// status also asks for the obstacles to a version, if one is given.
func (s *Server) status(ctx context.Context, to string) (status Status, err error) {
	result := s.api.Get().AbsPath(StatePath).Param("to", to).Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return status, fmt.Errorf("%s is no Pinnace server: of the upgrade commands, only check works on other clusters", s)
	} else if err != nil {
		return status, fmt.Errorf("cannot ask the server at %s: %w; if it is down, start it and run this command again", s, err)
	}
	body, _ := result.Raw()
	return status, json.Unmarshal(body, &status)
}

// Peers returns all servers of this one's cluster, itself included.
func (s *Server) Peers(ctx context.Context) ([]*Server, error) {
	status, err := s.status(ctx, "")
	if err != nil || len(status.Servers) == 0 {
		return []*Server{s}, err
	}
	peers := make([]*Server, len(status.Servers))
	for i, address := range status.Servers {
		config := rest.CopyConfig(s.config)
		config.Host = "https://" + address
		if peers[i], err = NewServer(config); err != nil {
			return nil, err
		}
	}
	return peers, nil
}

// Post asks the server to do what a route stands for.
func (s *Server) Post(ctx context.Context, path string) error {
	return s.api.Post().AbsPath(path).Do(ctx).Error()
}

// Restart returns once the server is ready again. Its containers keep running.
func (s *Server) Restart(ctx context.Context) error {
	before, err := s.status(ctx, "")
	if err != nil {
		return err
	}
	if err := s.Post(ctx, RestartPath); err != nil {
		return fmt.Errorf("cannot restart the server at %s: %w", s, err)
	}
	var last error
	if wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, false, func(ctx context.Context) (bool, error) {
		var now Status
		if now, last = s.status(ctx, ""); last == nil && now.Run != before.Run {
			last = s.api.Get().AbsPath("/readyz").Do(ctx).Error()
			return last == nil, nil
		}
		return false, nil
	}) != nil {
		return fmt.Errorf("the server at %s has not come back (%w): see its log, start it, and run this command again", s, last)
	}
	return nil
}
