package orbittest

import (
	"maps"
	"slices"
	"strings"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
)

// Row is a row of the graph. Every valid query matches all rows within the token's paths, regardless of its limit.
type Row struct {
	// Text is one line of a result in the format "llm", or one string of {"rows":[…]} in the format "raw".
	Text string
	// Path is the traversal path of the row, such as "1/22/305/".
	Path string
	// Resources must all be authorized for the row to be returned.
	Resources []Resource
}

// Resource is a permission that Orbit checks before it returns a row, such as the ability read_code on project 7.
type Resource struct {
	Type, Ability string
	ID            int64
}

// SetRows replaces the content of the graph with rows.
func (o *Orbit) SetRows(rows ...Row) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.rows = slices.Clone(rows)
}

// listRowsInPaths returns the rows that are within one of paths.
func (o *Orbit) listRowsInPaths(paths []GroupPath) []Row {
	o.mutex.Lock()
	rows := o.rows
	o.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool {
		return !slices.ContainsFunc(paths, func(path GroupPath) bool { return strings.HasPrefix(row.Path, path.Path) })
	})
}

// listResourcesToAuthorize groups the distinct resources of rows by type and ability. As in Orbit, the order of the
// result is unspecified.
func listResourcesToAuthorize(rows []Row) []*orbitv1.ResourceToAuthorize {
	type entryKey struct{ resourceType, ability string }
	entries := map[entryKey]*orbitv1.ResourceToAuthorize{}
	isListed := map[Resource]bool{}
	for _, row := range rows {
		for _, resource := range row.Resources {
			if isListed[resource] {
				continue
			}
			isListed[resource] = true
			key := entryKey{resourceType: resource.Type, ability: resource.Ability}
			if entries[key] == nil {
				entries[key] = &orbitv1.ResourceToAuthorize{ResourceType: resource.Type, Abilities: []string{resource.Ability}}
			}
			entries[key].ResourceIds = append(entries[key].ResourceIds, resource.ID)
		}
	}
	return slices.Collect(maps.Values(entries))
}

// listAuthorizedTexts returns the text of each of rows whose resources are all authorized. As in Orbit, only the first
// of authorizations for each type applies. The result is never nil.
func listAuthorizedTexts(rows []Row, authorizations []*orbitv1.ResourceAuthorization) []string {
	isDenied := func(resource Resource) bool {
		index := slices.IndexFunc(authorizations, func(authorization *orbitv1.ResourceAuthorization) bool {
			return authorization.GetResourceType() == resource.Type
		})
		return index < 0 || !authorizations[index].GetAuthorized()[resource.ID]
	}
	rowTexts := []string{}
	for _, row := range rows {
		if !slices.ContainsFunc(row.Resources, isDenied) {
			rowTexts = append(rowTexts, row.Text)
		}
	}
	return rowTexts
}
