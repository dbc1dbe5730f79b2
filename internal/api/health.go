package api

import (
	"context"
	"fmt"
	"net/http"

	"example.com/broker/internal/api/middleware"
	"example.com/broker/internal/identity"
)

// listHealthRoutes returns the liveness probe, and the readiness probe, which reports the error of checkReadiness.
func listHealthRoutes(checkReadiness func(context.Context) error) []middleware.Route {
	serveLiveness := func(w http.ResponseWriter, _ *http.Request, _ *identity.Caller) error {
		fmt.Fprintln(w, "alive")
		return nil
	}
	serveReadiness := func(w http.ResponseWriter, r *http.Request, _ *identity.Caller) error {
		if err := checkReadiness(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ready")
		}
		return nil
	}
	return []middleware.Route{
		{Pattern: "GET /healthz", Admission: middleware.AdmissionExempt, Handler: serveLiveness},
		{Pattern: "GET /readyz", Admission: middleware.AdmissionExempt, Handler: serveReadiness},
	}
}
