// Package tool defines the tools of a session, and evaluates the rules that govern them. Everything that the broker
// reports or enforces about a session's tools derives from one Set.
package tool

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Toolset is GitLab's grouping of served tools.
type Toolset string

// Definition describes a served tool.
type Definition struct {
	Name     ServedName
	Aliases  []ServedName
	Toolset  Toolset
	ReadOnly bool
	// Audience has the kinds of caller that can use the tool, before any rule applies.
	Audience Audience
}

// listNames returns the canonical name of d, followed by its aliases.
func (d *Definition) listNames() []ServedName { return append([]ServedName{d.Name}, d.Aliases...) }

func (d *Definition) isServedToSessions() bool { return d.Audience&AudienceSessions != 0 }

// Audience is a bit set of kinds of caller.
type Audience uint8

// The kinds of caller.
const (
	AudienceUsers Audience = 1 << iota
	AudienceSessions
)

// Catalog is an immutable set of tools, indexed by all their names.
type Catalog struct {
	servedTools []*Definition
	// servedToolsByName has canonical names and aliases.
	servedToolsByName map[ServedName]*Definition
	// nativeTools maps each native tool to whether it is pre-approved when no rule applies.
	nativeTools map[NativeName]bool

	// ruleNamesByServedTool and ruleNamesByNativeTool have the names under which a rule applies to each tool.
	ruleNamesByServedTool map[ServedName][]ConfiguredName
	ruleNamesByNativeTool map[NativeName][]ConfiguredName
	// servedToolsByRuleName is the inverse of ruleNamesByServedTool.
	servedToolsByRuleName map[ConfiguredName][]*Definition
}

// NewCatalog indexes servedTools and nativeTools, which maps each native tool to whether it is pre-approved when no
// rule applies. It drops an alias that equals a canonical name or an alias of an earlier tool.
func NewCatalog(servedTools []Definition, nativeTools map[NativeName]bool) *Catalog {
	c := &Catalog{
		servedToolsByName:     map[ServedName]*Definition{},
		nativeTools:           nativeTools,
		ruleNamesByServedTool: map[ServedName][]ConfiguredName{},
		ruleNamesByNativeTool: map[NativeName][]ConfiguredName{},
		servedToolsByRuleName: map[ConfiguredName][]*Definition{},
	}
	for _, definition := range servedTools {
		c.servedTools = append(c.servedTools, &definition)
		c.servedToolsByName[definition.Name] = &definition
	}
	for _, definition := range c.servedTools {
		definition.Aliases = slices.DeleteFunc(slices.Clone(definition.Aliases), c.isServed)
		for _, alias := range definition.Aliases {
			c.servedToolsByName[alias] = definition
		}
	}
	for name := range nativeTools {
		c.ruleNamesByNativeTool[name] = []ConfiguredName{ConfiguredName(name)}
	}
	for _, definition := range c.servedTools {
		c.indexRuleNames(definition)
	}
	return c
}

// indexRuleNames records the names under which a rule applies to definition. A native tool that shares one of its names
// is linked to it: a rule for the native tool applies to definition, and a rule for definition to the native tool.
func (c *Catalog) indexRuleNames(definition *Definition) {
	var exclusiveNames, sharedNames []ConfiguredName
	for _, name := range definition.listNames() {
		if c.isNative(NativeName(name)) {
			sharedNames = append(sharedNames, ConfiguredName(name))
		} else {
			exclusiveNames = append(exclusiveNames, ConfiguredName(name))
		}
		prefixedName := name.ToClaimName()
		if !c.isNative(NativeName(prefixedName)) && !c.isServed(ServedName(prefixedName)) {
			exclusiveNames = append(exclusiveNames, ConfiguredName(prefixedName))
		}
	}
	// The claim lists definition under this name, so it applies even if it is also the name of another tool.
	claimName := ConfiguredName(definition.Name.ToClaimName())
	if !slices.Contains(exclusiveNames, claimName) {
		exclusiveNames = append(exclusiveNames, claimName)
	}

	ruleNames := slices.Concat(exclusiveNames, sharedNames)
	c.ruleNamesByServedTool[definition.Name] = ruleNames
	for _, name := range ruleNames {
		c.servedToolsByRuleName[name] = append(c.servedToolsByRuleName[name], definition)
	}
	for _, name := range sharedNames {
		nativeName := NativeName(name)
		c.ruleNamesByNativeTool[nativeName] = append(c.ruleNamesByNativeTool[nativeName], exclusiveNames...)
	}
}

func (c *Catalog) isServed(name ServedName) bool { return c.servedToolsByName[name] != nil }

func (c *Catalog) isNative(name NativeName) bool {
	_, found := c.nativeTools[name]
	return found
}

// ListServedTools returns the served tools in their original order. The caller must not modify the result.
func (c *Catalog) ListServedTools() []*Definition { return c.servedTools }

// ListNativeTools returns the sorted names of the native tools.
func (c *Catalog) ListNativeTools() []NativeName { return slices.Sorted(maps.Keys(c.nativeTools)) }

// FindServedTool returns the served tool that has name as its canonical name or as an alias, or nil.
func (c *Catalog) FindServedTool(name ServedName) *Definition { return c.servedToolsByName[name] }

// IsKnownName reports whether a rule for name applies to any tool.
func (c *Catalog) IsKnownName(name ConfiguredName) bool {
	return c.isNative(NativeName(name)) || len(c.servedToolsByRuleName[name]) > 0
}

// maxSuggestionInputBytes bounds the cost of computing edit distances.
const maxSuggestionInputBytes = 128

// SuggestName returns the name of the tool with the smallest edit distance to name, with or without the served prefix.
func (c *Catalog) SuggestName(name ConfiguredName) string {
	var candidates []string
	for _, definition := range c.servedTools {
		candidates = append(candidates, string(definition.Name))
	}
	for _, nativeName := range c.ListNativeTools() {
		candidates = append(candidates, string(nativeName))
	}
	input := strings.ToLower(string(name[:min(len(name), maxSuggestionInputBytes)]))
	getDistance := func(candidate string) int {
		return min(levenshtein.Distance(input, candidate, nil), levenshtein.Distance(input, servedPrefix+candidate, nil))
	}
	return slices.MinFunc(candidates, func(a, b string) int { return cmp.Compare(getDistance(a), getDistance(b)) })
}
