package orbittest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
)

const queryCommand = "query_graph"

// newDefaultCommands returns the definitions of Orbit's four commands.
func newDefaultCommands() []*orbitv1.ToolDefinition {
	const (
		// schemaPrefix ends inside "properties", after the property "format" that every command has.
		schemaPrefix = `{"type":"object","additionalProperties":false,` +
			`"properties":{"format":{"type":"string","enum":["llm","raw"]}`
		stringArraySchema = `{"type":"array","items":{"type":"string"}}`
	)
	return []*orbitv1.ToolDefinition{
		newDefinition(queryCommand, "Query the knowledge graph.",
			schemaPrefix+`,"query":{"type":"object"}},"required":["query"]}`),
		newDefinition("get_graph_schema", "List the types of entities and relationships.",
			schemaPrefix+`,"expand_nodes":`+stringArraySchema+`,"entity_types":`+stringArraySchema+`}}`),
		newDefinition("get_query_dsl", "Show the grammar of a query.", schemaPrefix+`}}`),
		newDefinition("get_response_format", "Show the schema of a raw result.", schemaPrefix+`}}`),
	}
}

func newDefinition(name, description, schema string) *orbitv1.ToolDefinition {
	return &orbitv1.ToolDefinition{Name: name, Description: description, ParametersJsonSchema: schema}
}

// newNameMatcher returns a predicate that matches the definitions with the given name.
func newNameMatcher(name string) func(*orbitv1.ToolDefinition) bool {
	return func(definition *orbitv1.ToolDefinition) bool { return definition.GetName() == name }
}

// PutCommand adds or replaces the command with the given name, without validating name or schema. Every command except
// query_graph returns "<name> ran with <arguments>", or {"command":…,"arguments":…} for the format "raw".
func (o *Orbit) PutCommand(name, description, schema string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.commands = append(cloneWithoutCommand(o.commands, name), newDefinition(name, description, schema))
}

// RemoveCommand removes the command with the given name.
func (o *Orbit) RemoveCommand(name string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.commands = cloneWithoutCommand(o.commands, name)
}

func cloneWithoutCommand(commands []*orbitv1.ToolDefinition, name string) []*orbitv1.ToolDefinition {
	return slices.DeleteFunc(slices.Clone(commands), newNameMatcher(name))
}

func (o *Orbit) getCommands() []*orbitv1.ToolDefinition {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.commands
}

// listCommands implements ListAgentCommands.
func (o *Orbit) listCommands(Claims, *orbitv1.ListAgentCommandsRequest) (proto.Message, error) {
	o.listRequestCount.Add(1)
	return &orbitv1.ListAgentCommandsResponse{Commands: o.getCommands()}, nil
}

// invokeCommand implements InvokeAgentCommand. It echoes the name and the arguments of request.
func (o *Orbit) invokeCommand(claims Claims, request *orbitv1.InvokeAgentCommandRequest) (proto.Message, error) {
	name, arguments := request.GetCommandName(), cmp.Or(strings.TrimSpace(request.GetParametersJson()), "{}")
	o.recordCall(Call{Command: name, Arguments: arguments, Claims: claims})
	var parameters struct {
		Format string `json:"format"`
	}
	decodeErr := json.Unmarshal([]byte(arguments), &parameters)
	switch {
	case name == "":
		return nil, status.Error(codes.InvalidArgument, "command_name is empty")
	case !slices.ContainsFunc(o.getCommands(), newNameMatcher(name)):
		return nil, status.Errorf(codes.NotFound, "unknown command %s", name)
	case decodeErr != nil || !slices.Contains([]string{"", "llm", "raw"}, parameters.Format):
		return nil, status.Error(codes.InvalidArgument, "the parameters must be an object whose format is llm or raw")
	case name == queryCommand:
		return nil, status.Error(codes.FailedPrecondition, "query_graph must be called through ExecuteQuery")
	}
	response := &orbitv1.InvokeAgentCommandResponse{}
	if parameters.Format == "raw" {
		resultJSON := fmt.Sprintf(`{"command":%q,"arguments":%s}`, name, arguments)
		response.Content = &orbitv1.InvokeAgentCommandResponse_ResultJson{ResultJson: resultJSON}
	} else {
		response.Content = &orbitv1.InvokeAgentCommandResponse_FormattedText{FormattedText: name + " ran with " + arguments}
	}
	return response, nil
}
