package middleware

import (
	"context"
	"net/http"
	"strings"
	"time"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/telemetry"
)

// RouterConfig holds the dependencies of a Router.
type RouterConfig struct {
	Limiter  *limit.ConcurrencyLimiter
	Refusals *telemetry.RefusalLog
	// RecordJobRefusal, if set, receives each refusal of a job that a route passes to Refusals.
	RecordJobRefusal func(ctx context.Context, job *identity.Caller, action string, refusal *brokererrors.Refusal) error
	// Observer is nil if no metrics, traces or debug logs are recorded.
	Observer *telemetry.RequestObserver
	// IdleTimeout is how long one read or write of a streaming route may block.
	IdleTimeout time.Duration
}

// Router is the http.Handler for a table of routes.
type Router struct {
	config          RouterConfig
	mux             *http.ServeMux
	rawPrefixRoutes []*routeHandler
	// unmatched handles the requests to which mux responds itself: with 404, 405 or a redirect.
	unmatched *routeHandler
}

// routeHandler is a Route with its authentication and its handler composed.
type routeHandler struct {
	http.Handler
	route Route
}

// NewRouter returns a Router that serves routes. It panics if two patterns conflict.
func NewRouter(config RouterConfig, routes []Route) *Router {
	router := &Router{config: config, mux: http.NewServeMux()}
	router.unmatched = &routeHandler{route: Route{Name: "other"}}
	for _, route := range routes {
		handler := router.newRouteHandler(route)
		if route.MatchesRawPrefix {
			router.rawPrefixRoutes = append(router.rawPrefixRoutes, handler)
		} else {
			router.mux.Handle(route.Pattern, handler)
		}
	}
	return router
}

// ServeHTTP assigns the request ID, starts the telemetry, acquires a permit, sets the deadlines and the body limit, and
// then calls the route's handler.
func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler := rt.matchRoute(r)
	route := &handler.route

	requestID := telemetry.GetOrCreateRequestID(r.Header)
	w.Header()[telemetry.RequestIDHeader] = []string{requestID}
	ctx := limit.WithClientRequest(telemetry.WithRequestID(r.Context(), requestID), r)
	if rt.config.Observer != nil {
		var observed *telemetry.ObservedResponse
		ctx, observed = rt.config.Observer.StartRequest(ctx, w, r.Header, route.GetName(), requestID)
		defer observed.Finish(ctx)
		w = observed
	}

	var permit *limit.Permit
	if route.Admission != AdmissionExempt {
		var err error
		if permit, err = rt.acquirePermit(ctx, route); err != nil {
			rt.refuseRequest(w, r.WithContext(ctx), route, nil, err)
			return
		}
		defer permit.Release()
		ctx = limit.WithPermit(ctx, permit)
	}
	r = r.WithContext(ctx)

	if route.Streaming {
		writer := newIdleTimeoutWriter(w, r, rt.config.IdleTimeout)
		defer writer.finish()
		w = writer
	}
	limitRequestBody(w, r, route.Body, permit)
	if route.MatchesRawPrefix {
		handler.ServeHTTP(w, r)
	} else {
		rt.mux.ServeHTTP(w, r) // calls handler after it has set the path values
	}
}

// matchRoute returns the handler of the route that r addresses, or rt.unmatched.
func (rt *Router) matchRoute(r *http.Request) *routeHandler {
	matched, _ := rt.mux.Handler(r)
	if handler, isRoute := matched.(*routeHandler); isRoute {
		return handler
	}
	for _, handler := range rt.rawPrefixRoutes {
		if strings.HasPrefix(r.URL.EscapedPath(), handler.route.Pattern) {
			return handler
		}
	}
	return rt.unmatched
}

// acquirePermit admits a request to route, or returns a refusal if a concurrency limit is reached.
func (rt *Router) acquirePermit(ctx context.Context, route *Route) (*limit.Permit, error) {
	permit, err := rt.config.Limiter.AcquirePermit()
	if err != nil {
		return nil, err
	}
	permit.ReleasesBodyWhenLongRunning = route.Body.IsDiscardedAfterDecoding
	if route.Admission == AdmissionAnonymousStream {
		if err := limit.MarkLongRunning(limit.WithPermit(ctx, permit), GetCallerName(nil)); err != nil {
			permit.Release()
			return nil, err
		}
	}
	return permit, nil
}

func (rt *Router) newRouteHandler(route Route) *routeHandler {
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var caller *identity.Caller
		if route.Authenticate != nil {
			var err error
			if caller, err = route.Authenticate(r); err != nil {
				rt.refuseRequest(w, r, &route, nil, err)
				return
			}
			r = rt.observeJobRefusals(r, &route, caller)
		}
		if err := authorizeAndHandle(w, r, &route, caller); err != nil {
			rt.refuseRequest(w, r, &route, caller, err)
		}
	})
	if route.Wrap != nil {
		handler = route.Wrap(handler)
	}
	return &routeHandler{Handler: handler, route: route}
}

// observeJobRefusals returns r with a context that passes its refusals to RecordJobRefusal, if caller is a job. A
// refusal of the whole route is described by the method and the path, because the query may contain anything.
func (rt *Router) observeJobRefusals(r *http.Request, route *Route, caller *identity.Caller) *http.Request {
	if caller == nil || caller.Job == nil || route.OmitsJobRefusals || rt.config.RecordJobRefusal == nil {
		return r
	}
	observe := func(ctx context.Context, call string, refusal *brokererrors.Refusal) error {
		if call == route.GetName() {
			call = r.Method + " " + r.URL.Path
		}
		return rt.config.RecordJobRefusal(ctx, caller, call, refusal)
	}
	return r.WithContext(telemetry.WithRefusalObserver(r.Context(), observe))
}

// authorizeAndHandle authorizes route.Action, and calls route.Handler. The handler's lookups in GitLab count toward the
// limit of caller, which is nil on a public route.
func authorizeAndHandle(w http.ResponseWriter, r *http.Request, route *Route, caller *identity.Caller) error {
	if route.Action != nil {
		if err := caller.Authorize(route.Action); err != nil {
			return err
		}
	}
	if caller != nil && caller.UsesGitLab() {
		r = r.WithContext(caller.AttributeLookups(r.Context()))
	}
	return route.Handler(w, r, caller)
}

// refuseRequest records err, and sends it in the protocol of route. caller may be nil.
func (rt *Router) refuseRequest(
	w http.ResponseWriter, r *http.Request, route *Route, caller *identity.Caller, err error,
) {
	refusal := caller.AddressRefusal(r.Context(), err).WithDeployment(rt.config.Refusals.Deployment)
	if !route.ExpectsAnonymousRequests || refusal.Variant != brokererrors.VariantMissingToken {
		refusal = rt.config.Refusals.Record(r.Context(), route.GetName(), GetCallerName(caller), refusal)
	}
	writeRefusal := route.WriteRefusal
	if writeRefusal == nil {
		writeRefusal = WriteJSONRefusal
	}
	writeRefusal(w, r, caller, refusal)
}
