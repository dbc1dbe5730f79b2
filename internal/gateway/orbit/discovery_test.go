package orbit

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
	"example.com/broker/internal/gateway/orbit/orbittest"
	"example.com/broker/internal/tool"
)

func listCommandNames(commands *CommandList) []string {
	var names []string
	for _, command := range commands.Commands {
		names = append(names, command.Name)
	}
	return names
}

func newDefinition(name, schema string) *orbitv1.ToolDefinition {
	return &orbitv1.ToolDefinition{Name: name, ParametersJsonSchema: schema}
}

func TestRunDiscovery_TracksChanges(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, &CommandList{tools: &tool.Discovered{}}, f.client.GetCachedCommands())
	initialCommands := f.startDiscovery()
	assert.True(t, initialCommands.Discovered)
	assert.Equal(t, tool.OrbitReadOnlyTools, listCommandNames(initialCommands))
	assert.True(t, initialCommands.FindCommand(QueryCommand).ReadOnly)

	f.waitUntil(func() bool { return f.fake.CountListRequests() > 3 })
	assert.Same(t, initialCommands, f.client.GetCachedCommands())

	const name = "find_owners"
	f.fake.PutCommand(name, "Old.", anyObjectSchema)
	f.waitUntil(func() bool { return f.findCommand(name) != nil })
	assert.False(t, f.findCommand(name).ReadOnly)
	f.fake.PutCommand(name, "New.", anyObjectSchema)
	f.waitUntil(func() bool { return f.findCommand(name).Description == "New." })
	f.fake.PutCommand(name, "New.", `{"type":"object","required":["path"]}`)
	f.waitUntil(func() bool { return bytes.Contains(f.findCommand(name).Schema, []byte("path")) })
	f.fake.RemoveCommand(name)
	f.waitUntil(func() bool { return f.findCommand(name) == nil })
}

func TestRunDiscovery_KeepsCachedCommandsDuringOutage(t *testing.T) {
	f := newFixture(t)
	initialCommands := f.startDiscovery()
	severalAttempts := 5 * f.client.config.RefreshInterval
	f.fake.SetFaults(orbittest.Faults{InvalidResponse: true})
	time.Sleep(severalAttempts)
	f.fake.Stop()
	time.Sleep(severalAttempts)
	assert.Same(t, initialCommands, f.client.GetCachedCommands())

	f.fake.SetFaults(orbittest.Faults{})
	f.fake.PutCommand("added_command", "", anyObjectSchema)
	require.NoError(t, f.fake.Restart())
	f.waitUntil(func() bool { return f.findCommand("added_command") != nil })
}

func TestRunDiscovery_RetriesFailureBeforeRefreshInterval(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.client.config.RefreshInterval = time.Hour
	f.fake.SetFaults(orbittest.Faults{InvalidResponse: true})
	assert.False(t, f.startDiscovery().Discovered) // also verifies that a failed attempt ends the initial wait
	f.fake.SetFaults(orbittest.Faults{})
	f.waitUntil(func() bool { return f.client.GetCachedCommands().Discovered })
}

func TestWaitForDiscovery_TimesOutOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Discovery is not started, so its first attempt never ends and the client opens no connection.
		client := newTestClient(t, &url.URL{Scheme: "http", Host: "orbit.test"}, testSecret)
		startTime := time.Now()
		client.WaitForDiscovery(t.Context())
		assert.Equal(t, initialWaitTimeout, time.Since(startTime))
		assert.False(t, client.GetCachedCommands().Discovered)
		client.WaitForDiscovery(t.Context())
		assert.Equal(t, initialWaitTimeout, time.Since(startTime))
	})
}

func TestCompileCommands_SkipsInvalidDefinitionsAndLogsOnce(t *testing.T) {
	schemaPath := filepath.Join(t.TempDir(), "schema.json")
	require.NoError(t, os.WriteFile(schemaPath, []byte(anyObjectSchema), 0o600))
	longestName := strings.Repeat("a", 64)
	var definitions []*orbitv1.ToolDefinition
	for _, name := range []string{
		longestName, "b-2_C", "x",
		"duplicate", "duplicate", "search", "", "_a", "a-", "a b", "a\n", "é", longestName + "a",
	} {
		definitions = append(definitions, newDefinition(name, anyObjectSchema))
	}
	for index, invalidSchema := range []string{
		"", "{", "true", "{}", `{"type":"array"}`, `{"type":"object","required":1}`, anyObjectSchema + "x",
		`{"type":"object","$ref":"file://` + schemaPath + `"}`, `{"type":"object","minimum":1e9999999}`,
	} {
		definitions = append(definitions, newDefinition(fmt.Sprint("schema", index), invalidSchema))
	}

	var logOutput bytes.Buffer
	compiler := commandCompiler{
		isReservedName: isReservedTestName,
		logger:         slog.New(slog.NewTextHandler(&logOutput, nil)),
	}
	firstList, secondList := compiler.compileCommands(definitions), compiler.compileCommands(definitions)
	assert.Equal(t, []string{longestName, "b-2_C", "x"}, listCommandNames(secondList))
	assert.Equal(t, 18, strings.Count(logOutput.String(), "skipped an Orbit command"))
	assert.Contains(t, logOutput.String(), `command=search cause="the name is reserved for a built-in tool"`)
	assert.Same(t, firstList.FindCommand("x").schema, secondList.FindCommand("x").schema, "a schema is compiled once")
}

func BenchmarkCompileCommands_1500Cached(b *testing.B) {
	var definitions []*orbitv1.ToolDefinition
	for index := range 1500 {
		schema := fmt.Sprintf(`{"type":"object","properties":{"p%d":{"type":"string"}}}`, index)
		definitions = append(definitions, newDefinition(fmt.Sprint("command_", index), schema))
	}
	compiler := commandCompiler{isReservedName: isReservedTestName}
	compiler.compileCommands(definitions)
	for b.Loop() {
		compiler.compileCommands(definitions)
	}
}
