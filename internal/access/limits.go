package access

import (
	"slices"
	"strings"
	"time"
)

// The limits that the services, the transports and the runners share.
const (
	MaxGoalCharacters = 65_536
	// MaxGoalBytes keeps a goal below the 128 KiB that Linux allows for one environment variable.
	MaxGoalBytes           = 130_048
	MaxRequestIDCharacters = 128
	// MaxMessageBytes limits a job's report and an owner's answer.
	MaxMessageBytes = 65_536
	// MaxRequestBytes fits the longest goal even if JSON escapes every character.
	MaxRequestBytes = 1 << 20
	// MaxMCPResultBytes limits the encoded content of a tool's result. A Duo session can read an MCP response of
	// 4,190,208 bytes, of which 8 KiB are reserved for the envelope.
	MaxMCPResultBytes = 4_190_208 - 8<<10
	// MaxRunTimeout is the longest lifetime of a run, and therefore of a session token.
	MaxRunTimeout = 24 * time.Hour
)

var (
	reservedVariablePrefixes = []string{"BROKER_", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_"}
	reservedVariables        = []string{
		"DUO_WORKFLOW_GOAL", "DUO_WORKFLOW_WORKFLOW_ID", "DUO_WORKFLOW_DEFINITION", "DUO_WORKFLOW_PROJECT_ID",
		"GITLAB_PROJECT_PATH", "GITLAB_TOKEN", "GITLAB_HOST", "GITLAB_BASE_URL",
	}
)

// IsReservedVariable reports whether a flow is forbidden to set the environment variable name, or to request it from a
// worker. The reserved variables hold the job's identity or the worker's own token.
func IsReservedVariable(name string) bool {
	name = strings.ToUpper(name)
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.ContainsFunc(reservedVariablePrefixes, hasPrefix) || slices.Contains(reservedVariables, name)
}
