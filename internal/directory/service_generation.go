package directory

import (
	"context"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres/store"
)

// AssignServiceGenerations sets the Generation of each service in after. A service in before keeps its generation, and
// a new one gets the number of removed services with its name.
func AssignServiceGenerations(ctx context.Context, queries *store.Queries, before, after *Entries) error {
	removedServices, err := queries.ListRemovedServices(ctx)
	if err != nil {
		return err
	}
	generations := map[string]int32{}
	for _, removed := range removedServices {
		generations[removed.Name] = removed.RemovalCount
	}
	for name, service := range before.Services {
		generations[name] = service.Generation
	}
	for name, service := range after.Services {
		service.Generation = generations[name]
	}
	return nil
}

// FindServiceByIdentity returns the service whose GetIdentity returns identity, or nil if it was removed.
func (v *View) FindServiceByIdentity(identity string) *access.Service {
	name, _, _ := strings.Cut(identity, access.GenerationSeparator)
	if service := v.FindService(name); service != nil && service.GetIdentity() == identity {
		return service
	}
	return nil
}
