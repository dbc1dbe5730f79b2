package orbit

import (
	"errors"
	"log/slog"
	"regexp"
	"slices"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/tool"
)

var commandNamePattern = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9_-]{0,62}[A-Za-z0-9])?$`)

// commandCompiler converts Orbit's tool definitions to commands. It keeps the state of the previous list only, so that
// an unchanged schema is compiled once and a skipped command is logged once. It is not safe for concurrent use.
type commandCompiler struct {
	isReservedName func(name string) bool
	logger         *slog.Logger
	// schemaCache is keyed by the source text of the schema.
	schemaCache     map[string]schemaCacheEntry
	skippedCommands map[skippedCommand]bool
}

// schemaCacheEntry holds the results of compileSchema.
type schemaCacheEntry struct {
	schema *argumentSchema
	err    error
}

// skippedCommand identifies a definition that the broker cannot serve.
type skippedCommand struct{ name, cause string }

// compileCommands returns the commands for definitions. It skips those that have an unusable name or schema.
func (c *commandCompiler) compileCommands(definitions []*orbitv1.ToolDefinition) *CommandList {
	c.updateSchemaCache(definitions)
	countByName := make(map[string]int, len(definitions))
	for _, definition := range definitions {
		countByName[definition.GetName()]++
	}

	var commands []*Command
	skippedCommands := map[skippedCommand]bool{}
	for _, definition := range definitions {
		name, entry := definition.GetName(), c.schemaCache[definition.GetParametersJsonSchema()]
		if err := errors.Join(c.checkName(name, countByName[name]), entry.err); err != nil {
			skippedCommands[skippedCommand{name: name, cause: err.Error()}] = true
			continue
		}
		commands = append(commands, &Command{
			Name:        name,
			Description: definition.GetDescription(),
			Schema:      entry.schema.source,
			ReadOnly:    slices.Contains(tool.OrbitReadOnlyTools, name),
			schema:      entry.schema,
		})
	}
	c.recordSkippedCommands(skippedCommands)
	return newCommandList(commands)
}

// updateSchemaCache makes c.schemaCache hold exactly the schemas of definitions. It compiles only the new ones.
func (c *commandCompiler) updateSchemaCache(definitions []*orbitv1.ToolDefinition) {
	updatedCache := make(map[string]schemaCacheEntry, len(c.schemaCache))
	for _, definition := range definitions {
		source := definition.GetParametersJsonSchema()
		if _, isDuplicate := updatedCache[source]; isDuplicate {
			continue
		}
		entry, isCached := c.schemaCache[source]
		if !isCached {
			entry.schema, entry.err = compileSchema(source)
		}
		updatedCache[source] = entry
	}
	c.schemaCache = updatedCache
}

// checkName returns an error unless name, which occurs occurrenceCount times in Orbit's list, is usable as a tool name.
func (c *commandCompiler) checkName(name string, occurrenceCount int) error {
	switch {
	case !commandNamePattern.MatchString(name):
		return errors.New("the name must be 1 to 64 ASCII letters and digits, with - and _ only between them")
	case c.isReservedName(name):
		return errors.New("the name is reserved for a built-in tool")
	case occurrenceCount > 1:
		return errors.New("the name is listed more than once")
	}
	return nil
}

// recordSkippedCommands stores skippedCommands, and logs those that the previous list did not skip.
func (c *commandCompiler) recordSkippedCommands(skippedCommands map[skippedCommand]bool) {
	for skipped := range skippedCommands {
		if !c.skippedCommands[skipped] {
			c.logger.Warn("skipped an Orbit command",
				"command", text.Truncate(skipped.name, maxQuotedCharacters),
				"cause", text.Truncate(skipped.cause, maxQuotedCharacters))
		}
	}
	c.skippedCommands = skippedCommands
}
