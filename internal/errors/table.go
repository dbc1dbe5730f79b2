package errors

import (
	"maps"
	"strings"

	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// reasonDefinition holds the properties of one reason.
type reasonDefinition struct {
	code      connect.Code
	retryable bool
	// nonRetryableVariants lists the exceptions to retryable.
	nonRetryableVariants []Variant
	// isFailure marks a reason that reports a failure to decide. It says nothing about the caller's permissions.
	isFailure bool
	// failureVariants lists the variants that report such a failure, although isFailure is not set.
	failureVariants []Variant
	guidance        map[Variant]guidanceTemplate
}

// guidanceTemplate is the message of one variant of a reason.
type guidanceTemplate struct {
	// fixedBy applies unless the refusal has a Remedy.
	fixedBy ResponsibleParty
	// text must be complete by itself, because some MCP clients show a model nothing else. Each ${key} is replaced
	// by the refusal's metadata value for that key. "${Ask} switch it on${how}" states the remedy: ${Ask} or ${ask}
	// names who can carry it out, and ${how} adds the command or the page.
	text string
}

// hasRemedy reports whether t asks a party to carry out a remedy.
func (t guidanceTemplate) hasRemedy() bool {
	return strings.Contains(t.text, "${Ask}") || strings.Contains(t.text, "${ask}")
}

const (
	retryWillNotHelp   = "; trying again before then will not help."
	orbitErrorGuidance = "Orbit could not answer (${code}): ${problem}"
)

// reasonTable defines every reason. A new reason or variant also needs a constructor, a sample in listSampleRefusals,
// and a case in the integration test TestRemedies_Work.
var reasonTable = mergeReasons(
	callerReasons,
	validationReasons,
	projectReasons,
	flowReasons,
	sessionReasons,
	toolReasons,
	modelReasons,
	availabilityReasons,
)

func mergeReasons(tables ...map[brokerv1.Reason]reasonDefinition) map[brokerv1.Reason]reasonDefinition {
	merged := map[brokerv1.Reason]reasonDefinition{}
	for _, table := range tables {
		maps.Copy(merged, table)
	}
	return merged
}
