package mcp

import (
	"context"
	"slices"

	protocol "github.com/mark3labs/mcp-go/mcp"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/tool"
)

// findTool returns the tool that is called name, with or without the name prefix of filter. It waits for the first
// discovery of Orbit's commands only if the current catalog has no such tool.
func (e *endpoint) findTool(ctx context.Context, filter toolFilter, name string) (served *servedTool, found bool) {
	registry := e.config.Tools
	definition := filter.findDefinition(registry.GetCatalog(), name)
	if definition == nil {
		registry.WaitForDiscovery(ctx)
		definition = filter.findDefinition(registry.GetCatalog(), name)
	}
	if definition == nil {
		return nil, false
	}
	return e.findImplementation(definition)
}

// findImplementation returns the tool that implements definition. found is false for a command that Orbit removed after
// the catalog was read.
func (e *endpoint) findImplementation(definition *tool.Definition) (served *servedTool, found bool) {
	if !isOrbitTool(definition) {
		served, found = builtInTools[definition.Name]
		return served, found
	}
	command := e.config.Orbit.GetCachedCommands().FindCommand(string(definition.Name))
	if command == nil {
		return nil, false
	}
	return newOrbitTool(command), true
}

// listTools returns the specifications of the tools that caller may use and that filter selects.
func (e *endpoint) listTools(ctx context.Context, caller *identity.Caller, filter toolFilter) ([]protocol.Tool, error) {
	// A client that cannot receive Orbit's commands does not wait for their discovery.
	if filter.mayMatchOrbitTools() {
		e.config.Tools.WaitForDiscovery(ctx)
	}
	definitions := slices.DeleteFunc(e.listUsableDefinitions(caller), func(definition *tool.Definition) bool {
		return !filter.matchesTool(definition)
	})
	if slices.ContainsFunc(definitions, isOrbitTool) {
		_, err := e.config.Orbit.AuthorizeCaller(ctx, caller)
		switch {
		case brokererrors.IsDenial(err):
			definitions = slices.DeleteFunc(definitions, isOrbitTool)
		case err != nil:
			return nil, err
		}
	}

	specs := make([]protocol.Tool, 0, len(definitions))
	for _, definition := range definitions {
		served, found := e.findImplementation(definition)
		if !found {
			continue
		}
		spec := served.spec
		spec.Name = filter.namePrefix + spec.Name
		spec.Annotations.ReadOnlyHint = &definition.ReadOnly
		spec.Meta = protocol.NewMetaFromMap(map[string]any{
			"com.gitlab/toolset": definition.Toolset,
			"com.gitlab/version": "0.1.0",
		})
		specs = append(specs, spec)
	}
	return specs, nil
}

// listUsableDefinitions returns a new slice of the tools that are offered to caller.
func (e *endpoint) listUsableDefinitions(caller *identity.Caller) []*tool.Definition {
	if caller.Job == nil {
		definitions := slices.Clone(e.config.Tools.GetCatalog().ListServedTools())
		return slices.DeleteFunc(definitions, func(definition *tool.Definition) bool {
			return definition.Audience&tool.AudienceUsers == 0
		})
	}
	toolSet, err := e.config.ToolAuthorizer.GetToolSet(caller)
	if err != nil {
		return nil // a session that has lost access has no tools
	}
	return toolSet.ListOfferedTools()
}

func isOrbitTool(definition *tool.Definition) bool { return definition.Toolset == tool.ToolsetOrbit }
