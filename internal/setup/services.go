package setup

import (
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
)

// addServices adds entries to the result.
func (r *resolver) addServices(entries []serviceEntry) {
	linesByName := map[string]int{}
	for _, entry := range entries {
		if !r.validator.checkRequired("service", "name", entry.Name, entry.Permissions...) {
			continue
		}
		service := r.resolveService(entry)
		if firstLine, isDuplicate := linesByName[service.Name]; isDuplicate {
			r.validator.addProblem(entry.Name.line, "service %q is already defined on %s",
				entry.Name.value, r.validator.sources.describeLine(firstLine))
		}
		linesByName[service.Name] = entry.Name.line
		r.result.Services[service.Name] = service
	}
}

// resolveService converts entry, which must have a name, to a service.
func (r *resolver) resolveService(entry serviceEntry) *access.Service {
	v := &r.validator
	service := &access.Service{
		// The name identifies the service in sessions and tokens, so it is stored in one letter case.
		Name:  directory.NormalizeName(v.parseString("name", entry.Name, nameFormat)),
		Flows: r.resolveIDAllowlist("flows", entry.Flows, r.resolveFlowID),
	}
	for _, permission := range entry.Permissions {
		service.Permissions = append(service.Permissions, v.parseEnum("can", permission, access.Permissions, ""))
	}
	for _, path := range entry.Groups {
		if !isTopLevelPath(path.value) {
			v.addProblem(path.line, "groups of a service must be top-level groups, got %q", path.value)
		}
		service.GroupIDs = append(service.GroupIDs, r.resolveGroupID("groups", path))
	}
	if len(service.Permissions) == 0 {
		v.addProblem(entry.Name.line, `service requires a value for "can"`)
	}
	if len(service.GroupIDs) == 0 && slices.ContainsFunc(service.Permissions, isGroupScoped) {
		v.addProblem(entry.Name.line, `service requires a value for "groups", unless "can" has only admin or audit`)
	}
	return service
}

// isGroupScoped reports whether permission applies only within the groups of a service.
func isGroupScoped(permission access.Permission) bool {
	return permission != access.PermissionAdmin && permission != access.PermissionAudit
}
