package errors

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithStartableFlows_AdvisesAnotherFlowOnlyIfOneExists(t *testing.T) {
	t.Parallel()
	refusal := NewFlowDisabled(FlowLocation{Project: "acme/shop", Flow: "review"})
	assert.NotContains(t, strings.ToLower(refusal.WithStartableFlows(nil).Error()), "choose")

	actual := refusal.WithStartableFlows(
		[]FlowSummary{{Name: "triage", Description: "Labels\n\"new\" issues."}, {Name: "ask"}},
	)
	assert.ErrorContains(t, actual, `another flow that can start there: triage ("Labels \"new\" issues."), ask.`)
	assert.Contains(t, actual.ListMetadata(), newEntry("startable_flows", "triage, ask"))
}

func TestWithStartableFlows_BoundsGuidance(t *testing.T) {
	t.Parallel()
	flows := slices.Repeat([]FlowSummary{{Name: "triage", Description: strings.Repeat("é", 500)}}, maxListedChoices+3)
	actual := NewFlowNotFound("review", "acme/shop", flows).Error()
	assert.Equal(t, maxListedChoices*maxListedDescriptionCharacters, strings.Count(actual, "é"))
	assert.Contains(t, actual, `…"), and 3 more.`)
}
