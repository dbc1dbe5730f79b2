package tool

import (
	"slices"
	"strings"
)

// Claim is the token claim tool_access_policies. Its lists are sorted and disjoint. They are never nil, because one
// null makes the Duo Workflow Service discard the whole claim, including Deny.
type Claim struct {
	Allow []ClaimName `json:"allow"`
	Ask   []ClaimName `json:"ask"`
	Deny  []ClaimName `json:"deny"`
}

func (c Claim) isAllowed(name ClaimName) bool {
	_, found := slices.BinarySearch(c.Allow, name)
	return found
}

// ClientConfig describes a session's tools in the three forms that GitLab's components read: a claim, a header, and the
// lists of the MCP server.
type ClientConfig struct {
	Claim Claim
	// Header is the value of x-gitlab-enabled-mcp-server-tools. If it has "search", the agent disables its native search
	// tools.
	Header []ServedName
	// Tools is nil if the session gets every tool, and empty if it gets none.
	Tools []ServedName
	// PreApproved is never nil.
	PreApproved []ServedName
}

// BuildClientConfig derives the claim from the rules, and the other fields from the claim.
func (s Set) BuildClientConfig() ClientConfig {
	config := ClientConfig{Claim: s.buildClaim(), Tools: []ServedName{}, PreApproved: []ServedName{}}
	hasSelection := s.Policy.Selection != nil
	for _, definition := range s.Catalog.servedTools {
		if !definition.isServedToSessions() || !s.isServedToolSelected(definition.Name) {
			continue
		}
		config.Tools = append(config.Tools, definition.Name)
		if hasSelection {
			config.Header = append(config.Header, definition.Name)
		} else if definition.ReadOnly {
			config.Header = append(config.Header, definition.listNames()...)
		}
		if config.Claim.isAllowed(definition.Name.ToClaimName()) {
			config.PreApproved = append(config.PreApproved, definition.listNames()...)
		}
	}

	deniedNames := s.Catalog.GetDeniedServedTools(config.Claim.Deny)
	isDenied := func(name ServedName) bool { return deniedNames[name] }
	config.Header = slices.DeleteFunc(config.Header, isDenied)
	config.Tools = slices.DeleteFunc(config.Tools, isDenied)
	if !hasSelection && len(deniedNames) == 0 {
		config.Tools = nil
	}
	return config
}

// buildClaim sorts the tools into the lists of the claim by their effect. A tool that has no rule and is not
// pre-approved is in no list.
func (s Set) buildClaim() Claim {
	effectsByName := map[ClaimName]Effect{}
	addEffect := func(name ClaimName, effect Effect, isPreApproved bool) {
		if effect == NoRule && isPreApproved {
			effect = Allow
		}
		if effect.IsStricterThan(effectsByName[name]) {
			effectsByName[name] = effect
		}
	}
	for name, isPreApproved := range s.Catalog.nativeTools {
		addEffect(name.ToClaimName(), s.DecideNativeTool(name).Effect, isPreApproved)
	}
	for _, definition := range s.Catalog.servedTools {
		if !definition.isServedToSessions() {
			continue
		}
		effect := s.evaluateServedRules(definition.Name).Effect
		if effect == Deny || s.isServedToolSelected(definition.Name) {
			addEffect(definition.Name.ToClaimName(), effect, definition.ReadOnly)
		}
	}

	namesByEffect := map[Effect][]ClaimName{Allow: {}, Ask: {}, Deny: {}}
	for name, effect := range effectsByName {
		namesByEffect[effect] = append(namesByEffect[effect], name)
	}
	for _, names := range namesByEffect {
		slices.Sort(names)
	}
	return Claim{Allow: namesByEffect[Allow], Ask: namesByEffect[Ask], Deny: namesByEffect[Deny]}
}

// GetDeniedServedTools returns the canonical names and aliases of the served tools in denyList, which is Claim.Deny.
func (c *Catalog) GetDeniedServedTools(denyList []ClaimName) map[ServedName]bool {
	deniedNames := map[ServedName]bool{}
	for _, claimName := range denyList {
		// Only the prefix followed by a canonical name denotes a served tool. An unprefixed name or a prefixed alias
		// denotes a native tool, even if a served tool has the same name.
		name, hasPrefix := strings.CutPrefix(string(claimName), servedPrefix)
		definition := c.FindServedTool(ServedName(name))
		isCanonicalName := definition != nil && definition.Name == ServedName(name)
		if !hasPrefix || !isCanonicalName {
			continue
		}
		for _, deniedName := range definition.listNames() {
			deniedNames[deniedName] = true
		}
	}
	return deniedNames
}
