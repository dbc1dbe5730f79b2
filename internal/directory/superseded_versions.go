package directory

import (
	"context"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres/store"
)

// versionKey identifies a version of a flow.
type versionKey struct {
	FlowID int64  `json:"flow_id"`
	Name   string `json:"name"`
}

// readWithdrawnVersions returns the versions that were drafts when they were removed from their flow.
func readWithdrawnVersions(ctx context.Context, queries *store.Queries) ([]versionKey, error) {
	rows, err := queries.ListWithdrawnVersions(ctx)
	keys := make([]versionKey, len(rows))
	for i, row := range rows {
		keys[i] = versionKey(row)
	}
	return keys, err
}

// includeSessionVersion returns flow, or a copy with the version of binding if flow does not list it. A version that was
// a draft at its removal stays one, so that the removal does not make its session tokens valid again.
func (v *View) includeSessionVersion(flow *access.Flow, binding SessionBinding) *access.Flow {
	if flow.FindVersion(binding.FlowVersion) != nil {
		return flow
	}
	version := binding.SupersededVersion
	if version == nil {
		isWithdrawn := slices.Contains(v.withdrawnVersions, versionKey{FlowID: flow.ID, Name: binding.FlowVersion})
		version = &access.Version{Name: binding.FlowVersion, Draft: isWithdrawn}
	}
	flowCopy := *flow
	flowCopy.Versions = []access.Version{*version}
	return &flowCopy
}
