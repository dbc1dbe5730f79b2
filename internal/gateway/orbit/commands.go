package orbit

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"example.com/broker/internal/tool"
)

// QueryCommand is the only command that returns rows, and therefore the only one whose results are redacted.
const QueryCommand = "query_graph"

// Command is an Orbit command, with the name, description and schema that Orbit reports. It is immutable.
type Command struct {
	Name, Description string
	// Schema is the JSON Schema of the arguments. Its type is always "object".
	Schema json.RawMessage
	// ReadOnly is true only for the commands in tool.OrbitReadOnlyTools.
	ReadOnly bool

	schema *argumentSchema
}

// CommandList is a snapshot of Orbit's commands. It is immutable.
type CommandList struct {
	// Commands is sorted by name.
	Commands []*Command
	// Discovered is false until discovery has succeeded once.
	Discovered bool
	// tools describes Commands for the tool registry.
	tools *tool.Discovered
}

// newCommandList returns the list of the discovered commands, which it sorts in place.
func newCommandList(commands []*Command) *CommandList {
	slices.SortFunc(commands, func(a, b *Command) int { return strings.Compare(a.Name, b.Name) })
	tools := &tool.Discovered{Succeeded: true}
	for _, command := range commands {
		tools.Definitions = append(tools.Definitions, tool.NewOrbitDefinition(command.Name, command.ReadOnly))
	}
	return &CommandList{Commands: commands, Discovered: true, tools: tools}
}

// FindCommand returns the command with the given name, or nil.
func (l *CommandList) FindCommand(name string) *Command {
	index, found := slices.BinarySearchFunc(l.Commands, name, func(command *Command, name string) int {
		return strings.Compare(command.Name, name)
	})
	if !found {
		return nil
	}
	return l.Commands[index]
}

// hasSameContent reports whether l and other describe the same commands.
func (l *CommandList) hasSameContent(other *CommandList) bool {
	return l.Discovered == other.Discovered && slices.EqualFunc(l.Commands, other.Commands, func(a, b *Command) bool {
		return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
	})
}
