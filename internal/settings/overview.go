package settings

import (
	"context"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
)

// Overview holds the settings and the flows of one project or group, as one caller sees them.
type Overview struct {
	// Chain starts with the target.
	Chain    access.SettingsChain
	Settings []Setting
	Flows    []Flow
	// CanManage reports whether the caller can change the values of the target that are not locked.
	CanManage bool
	// ToolNames lists the tools that can have a rule, sorted.
	ToolNames []string
	// NewRuleDigest is the digest of every tool rule that Settings omits.
	NewRuleDigest string
}

// GetOverview returns the results of List and ListFlows, and what a form needs to change them.
func (s *Service) GetOverview(ctx context.Context, caller *identity.Caller, target Target) (Overview, error) {
	resolved, err := resolveForRead(ctx, caller, target)
	if err != nil {
		return Overview{}, err
	}
	settings, err := s.listSettings(ctx, resolved)
	if err != nil {
		return Overview{}, err
	}
	return Overview{
		Chain: resolved.chain, Settings: settings, Flows: resolved.listFlows(), CanManage: resolved.canManage(),
		ToolNames: s.listToolNames(), NewRuleDigest: resolved.computeDigest(access.NewToolRuleKey("")),
	}, nil
}

func (s *Service) listToolNames() []string {
	catalog := s.tools.GetCatalog()
	var names []string
	for _, definition := range catalog.ListServedTools() {
		names = append(names, string(definition.Name))
	}
	for _, name := range catalog.ListNativeTools() {
		names = append(names, string(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
