// Package gitlabtest is a fake GitLab for tests and benchmarks. It serves the REST routes that the broker uses, signs
// CI ID tokens, and serves real repositories through git http-backend.
//
// It follows GitLab's documentation and source code, and has not been compared with a live server. It imports no other
// package of the broker, so that the client and the fake cannot share a bug.
//
// All methods are safe for concurrent use. A method panics if its argument names a group, project or pipeline that does
// not exist, because that is a bug in the test.
package gitlabtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// generatedIDOffset keeps the IDs that the fake generates above the IDs that tests choose.
const generatedIDOffset = 1_000_000

// GitLab is a running fake instance.
type GitLab struct {
	// URL is the base URL of the instance, without a trailing slash.
	URL string

	// dataDirectory contains the repositories and their pre-receive hook.
	dataDirectory string
	server        *http.Server
	// getSigningKeys generates the keys on its first call.
	getSigningKeys func() signingKeys

	// clockOffset is the time.Duration that SetClockOffset has set.
	clockOffset atomic.Int64

	// mutex guards the fields below. REST handlers run while it is held; Git transfers and interceptors do not.
	mutex  sync.Mutex
	lastID int64
	users  map[int64]User
	// tokens is keyed by the secret.
	tokens   map[string]*token
	groups   map[int64]*group
	projects map[int64]*project
	// groupsByPath and projectsByPath are keyed by the lowercase full path. projectsByPath includes former paths.
	groupsByPath          map[string]*group
	projectsByPath        map[string]*project
	pipelines             map[int64]*pipeline
	maxPipelinesPerMinute int
	maxActiveJobs         int
	ciIssuer              string
	quickActions          []string
	signIn                SignIn
	// authorizationRequests has the parameters of the authorization request of each code that is not yet redeemed.
	authorizationRequests map[string]authorizationRequest
	requests              []*Request
	interceptor           func(http.ResponseWriter, *http.Request, http.Handler)
	rateLimit             injectedRateLimit
}

// New starts an empty instance on a free port of 127.0.0.1. The caller must call Close.
func New() (*GitLab, error) {
	dataDirectory, err := os.MkdirTemp("", "gitlabtest-")
	if err != nil {
		return nil, fmt.Errorf("create the data directory of the fake GitLab: %w", err)
	}
	if err := writePreReceiveHook(dataDirectory); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dataDirectory))
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dataDirectory))
	}
	g := &GitLab{
		URL:            "http://" + listener.Addr().String(),
		dataDirectory:  dataDirectory,
		getSigningKeys: sync.OnceValue(generateSigningKeys),
		lastID:         generatedIDOffset,
		users:          map[int64]User{},
		tokens:         map[string]*token{},
		groups:         map[int64]*group{},
		projects:       map[int64]*project{},
		groupsByPath:   map[string]*group{},
		projectsByPath: map[string]*project{},
		pipelines:      map[int64]*pipeline{},
	}
	g.server = &http.Server{Handler: g.applyMiddleware(g.newRouter()), ReadHeaderTimeout: time.Minute}
	go func() { _ = g.server.Serve(listener) }()
	return g, nil
}

// Close closes all connections and deletes the repositories.
func (g *GitLab) Close() {
	_ = g.server.Close()
	_ = os.RemoveAll(g.dataDirectory)
}

// SetClockOffset moves the clock of the instance ahead by offset, or back if it is negative. That clock determines the
// Date header, the time claims of ID tokens, and the timestamps of pipelines.
func (g *GitLab) SetClockOffset(offset time.Duration) { g.clockOffset.Store(int64(offset)) }

func (g *GitLab) readClock() time.Time {
	return getTimestamp().Add(time.Duration(g.clockOffset.Load()))
}

func (g *GitLab) generateID() int64 {
	g.lastID++
	return g.lastID
}
