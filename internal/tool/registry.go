package tool

import (
	"context"
	"slices"
	"sync/atomic"
)

// Source supplies the tools that are discovered at run time, which are Orbit's commands.
type Source interface {
	// WaitForDiscovery waits briefly for the first discovery attempt. Later calls return immediately.
	WaitForDiscovery(ctx context.Context)
	// GetDiscovered returns the latest result without waiting. The pointer changes only when the content does.
	GetDiscovered() *Discovered
}

// Discovered is an immutable list of the tools of a Source.
type Discovered struct {
	Definitions []Definition
	// Succeeded is false until the source has responded once.
	Succeeded bool
}

// OrbitReadOnlyTools are the Orbit commands that are known not to write.
var OrbitReadOnlyTools = []string{"get_graph_schema", "get_query_dsl", "get_response_format", "query_graph"}

// NewOrbitDefinition returns the definition of the Orbit command with the given name.
func NewOrbitDefinition(name string, readOnly bool) Definition {
	return Definition{
		Name:     ServedName(name),
		Toolset:  ToolsetOrbit,
		ReadOnly: readOnly,
		Audience: AudienceUsers | AudienceSessions,
	}
}

// Registry holds the tools that this broker currently serves. It is safe for concurrent use.
type Registry struct {
	builtInCatalog *Catalog
	builtInTools   []Definition
	proxiedTools   []NativeName
	source         Source
	combined       atomic.Pointer[combinedCatalog]
}

// combinedCatalog caches the catalog of the built-in tools and one version of the discovered tools.
type combinedCatalog struct {
	discovered *Discovered
	catalog    *Catalog
}

var (
	allBuiltInTools   = slices.Concat(SessionTools, GitLabTools)
	allBuiltInCatalog = NewCatalog(allBuiltInTools, NativeTools)
)

// NewRegistry returns a registry. proxiedTools are the native tools whose rules the GitLab proxy enforces, or nil if
// GitLab is not configured. source is nil if Orbit is not configured.
func NewRegistry(proxiedTools []NativeName, source Source) *Registry {
	builtInTools := SessionTools
	if proxiedTools != nil {
		builtInTools = allBuiltInTools
	}
	return &Registry{
		builtInCatalog: NewCatalog(builtInTools, NativeTools),
		builtInTools:   builtInTools,
		proxiedTools:   proxiedTools,
		source:         source,
	}
}

// IsReservedName reports whether a discovered tool with the given name would collide with a built-in tool.
func IsReservedName(name string) bool {
	claimName := ServedName(name).ToClaimName()
	return allBuiltInCatalog.IsKnownName(ConfiguredName(name)) || allBuiltInCatalog.IsKnownName(ConfiguredName(claimName))
}

// WaitForDiscovery waits briefly for the first attempt to discover Orbit's tools. Later calls return immediately.
func (r *Registry) WaitForDiscovery(ctx context.Context) {
	if r.source != nil {
		r.source.WaitForDiscovery(ctx)
	}
}

// GetCatalog returns the catalog of every tool that the broker serves to any caller.
func (r *Registry) GetCatalog() *Catalog {
	if r.source == nil {
		return r.builtInCatalog
	}
	discovered := r.source.GetDiscovered()
	combined := r.combined.Load()
	if combined == nil || combined.discovered != discovered {
		catalog := NewCatalog(slices.Concat(r.builtInTools, discovered.Definitions), NativeTools)
		combined = &combinedCatalog{discovered: discovered, catalog: catalog}
		r.combined.Store(combined)
	}
	return combined.catalog
}

// GetValidationCatalog returns every tool that a setup file may name, including those that are not currently served.
// Until Orbit has responded, the names from listNamesInUse are also valid, so that an Orbit outage does not invalidate
// a setup file that is already applied.
func (r *Registry) GetValidationCatalog(ctx context.Context, listNamesInUse func() []ConfiguredName) *Catalog {
	var orbitTools []Definition
	assumedNames := slices.Clone(OrbitReadOnlyTools)
	if r.source != nil {
		r.source.WaitForDiscovery(ctx)
		discovered := r.source.GetDiscovered()
		orbitTools = slices.Clone(discovered.Definitions)
		if !discovered.Succeeded {
			assumedNames = append(assumedNames, excludeBuiltInNames(listNamesInUse())...)
		}
	}
	for _, name := range assumedNames {
		hasName := func(definition Definition) bool { return definition.Name == ServedName(name) }
		if !slices.ContainsFunc(orbitTools, hasName) {
			orbitTools = append(orbitTools, NewOrbitDefinition(name, false))
		}
	}
	return NewCatalog(slices.Concat(allBuiltInTools, orbitTools), NativeTools)
}

// excludeBuiltInNames returns the elements of names that match no built-in tool.
func excludeBuiltInNames(names []ConfiguredName) []string {
	var remaining []string
	for _, name := range names {
		if !allBuiltInCatalog.IsKnownName(name) {
			remaining = append(remaining, string(name))
		}
	}
	return remaining
}

// Resolve returns the tool set of a session that policy governs.
func (r *Registry) Resolve(policy Policy) Set {
	if policy.OrbitEnabled {
		return Set{Catalog: r.GetCatalog(), Policy: policy}
	}
	return Set{Catalog: r.builtInCatalog, Policy: policy}
}
