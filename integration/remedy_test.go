package integration

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	brokererrors "example.com/broker/internal/errors"
)

// maxRemedyAttempts bounds the calls that exhaust a limit, and the retries after a refusal with a retry delay.
const maxRemedyAttempts = 500

// remedyCase causes one refusal, and carries out its remedy.
type remedyCase struct {
	// name distinguishes the cases of one reason.
	name    string
	reason  brokerv1.Reason
	variant brokererrors.Variant
	// requiresGitLab marks a refusal that cannot occur with the built-in directory.
	requiresGitLab bool
	// cause may be nil.
	cause func(*remedyFixture)
	// call returns nil if it succeeds. It defaults to remedyFixture.startSession.
	call func(*remedyFixture) *client.Refusal
	// exhaustsLimit repeats call until it is refused.
	exhaustsLimit bool
	remedy        remedyAction
}

// remedyAction is what one party does to remove the cause of a refusal.
type remedyAction struct {
	// party is the expected fixed_by. partyWithGitLab replaces it with GitLab as the directory, if it is set.
	party, partyWithGitLab brokererrors.ResponsibleParty
	// gitLabPage is the expected path of fix_url with GitLab as the directory. PROJECT stands for the project's path.
	gitLabPage string
	// run is nil if the party runs fix_command, or is nobody.
	run func(*remedyFixture)
}

// The actions that run fix_command, and the absence of a remedy.
var (
	commandOfMaintainer = remedyAction{party: brokererrors.FixedByProjectMaintainer}
	commandOfOwner      = remedyAction{party: brokererrors.FixedByGroupOwner}
	commandOfOperator   = remedyAction{party: brokererrors.FixedByOperator}
	noRemedy            = remedyAction{party: brokererrors.FixedByNobody}
)

func actAsCaller(run func(*remedyFixture)) remedyAction {
	return remedyAction{party: brokererrors.FixedByCaller, run: run}
}

func actAsOperator(run func(*remedyFixture)) remedyAction {
	return remedyAction{party: brokererrors.FixedByOperator, run: run}
}

// actInDirectory returns an action of the operator, or with GitLab as the directory of party on page.
func actInDirectory(party brokererrors.ResponsibleParty, page string, run func(*remedyFixture)) remedyAction {
	return remedyAction{party: brokererrors.FixedByOperator, partyWithGitLab: party, gitLabPage: page, run: run}
}

func listRemedyCases() []remedyCase {
	return slices.Concat(listCallerRemedyCases(), listProjectRemedyCases(), listFlowRemedyCases(),
		listSessionRemedyCases(), listToolRemedyCases(), listModelRemedyCases(), listAvailabilityRemedyCases())
}

func TestRemedies_Work(t *testing.T) { runRemedyCases(t, listRemedyCases()) }

func TestRemedies_CoverEveryVariant(t *testing.T) {
	t.Parallel()
	cases := append(listRemedyCases(), listSandboxRemedyCases()...)
	for _, template := range brokererrors.ListTemplates() {
		isCovered := slices.ContainsFunc(cases, func(test remedyCase) bool {
			return test.reason == template.Reason && test.variant == template.Variant
		})
		assert.True(t, isCovered, "add a remedyCase for %s: %s", template.Reason, template.Text)
	}
}

// runRemedyCases runs cases in order on one broker for each kind of directory.
func runRemedyCases(t *testing.T, cases []remedyCase) {
	t.Helper()
	t.Parallel()
	for name, usesGitLab := range map[string]bool{"built-in": false, "GitLab": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			deployment := startRemedyDeployment(t, usesGitLab)
			for _, test := range cases {
				if usesGitLab || !test.requiresGitLab {
					t.Run(test.reason.String()+" "+test.name, func(t *testing.T) { test.verifyRemedy(deployment.newFixture(t)) })
				}
			}
		})
	}
}

// verifyRemedy causes the refusal, carries out its remedy, and requires that the same call then succeeds.
func (c remedyCase) verifyRemedy(f *remedyFixture) {
	t, call := f.T, c.call
	if call == nil {
		call = (*remedyFixture).startSession
	}
	if c.cause != nil {
		c.cause(f)
	}
	refusal := call(f)
	for attempt := 0; c.exhaustsLimit && refusal == nil && attempt < maxRemedyAttempts; attempt++ {
		refusal = call(f)
	}
	c.requireRefusal(f, refusal)

	f.refusal = refusal
	switch {
	case c.remedy.party == brokererrors.FixedByNobody:
		assert.Empty(t, refusal.FixCommand+refusal.FixURL+refusal.OperatorContact)
		assert.Regexp(t, `will not help|cannot be renewed|refused again|only once|Refuse whoever`, refusal.Guidance)
		c.requireRefusal(f, call(f))
		return
	case c.remedy.run == nil:
		runFixCommand(f, refusal)
	default:
		assert.Empty(t, refusal.FixCommand, "a case must run the command if there is one")
		c.remedy.run(f)
	}
	refusal = call(f)
	for attempt := 0; refusal != nil && refusal.RetryAfter > 0 && attempt < 10; attempt++ {
		time.Sleep(refusal.RetryAfter)
		refusal = call(f)
	}
	require.Nil(t, refusal, "the call must succeed after the remedy in: %s", f.refusal.Guidance)
}

// requireRefusal requires that refusal has the reason, the variant, the party and the page of c.
func (c remedyCase) requireRefusal(f *remedyFixture, refusal *client.Refusal) {
	t := f.T
	require.NotNil(t, refusal, "the call must be refused")
	require.Equal(t, c.reason.String(), refusal.Reason.String(), refusal.Guidance)
	require.Regexp(t, buildGuidancePattern(c.reason, c.variant), refusal.Guidance)
	expectedParty := c.remedy.party
	if f.gitLab != nil {
		expectedParty = cmp.Or(c.remedy.partyWithGitLab, expectedParty)
	}
	require.Equal(t, string(expectedParty), refusal.FixedBy, refusal.Guidance)
	switch {
	case f.gitLab != nil && c.remedy.gitLabPage != "":
		assert.Equal(t, f.gitLab.URL+strings.Replace(c.remedy.gitLabPage, "PROJECT", f.project, 1), refusal.FixURL)
	case c.remedy.run != nil:
		assert.Empty(t, refusal.FixURL)
	}
	assert.Contains(t, refusal.Guidance, refusal.FixURL)
	assert.Contains(t, refusal.Guidance, refusal.FixCommand)
	// A worker writes the refusals of its sandbox, and does not have the contact.
	if expectedParty == brokererrors.FixedByOperator && f.worker == nil {
		assert.Regexp(t, regexp.QuoteMeta(operatorContact)+"|[Yy]ou can ", refusal.Guidance)
	}
}

// buildGuidancePattern returns a regular expression for the guidance of variant, which a client does not receive.
func buildGuidancePattern(reason brokerv1.Reason, variant brokererrors.Variant) string {
	for _, template := range brokererrors.ListTemplates() {
		if template.Reason == reason && template.Variant == variant {
			return "(?s)^" + regexp.MustCompile(`\\\$\\\{\w+\\\}`).ReplaceAllString(regexp.QuoteMeta(template.Text), ".*")
		}
	}
	return "the reason has no such variant"
}

// runFixCommand runs the fix_command of refusal in a shell, with the token of the party that it names.
func runFixCommand(f *remedyFixture, refusal *client.Refusal) {
	require.NotEmpty(f.T, refusal.FixCommand, refusal.Guidance)
	token := brokertest.AdminToken
	if username, isUser := usernamesByParty[refusal.FixedBy]; isUser {
		token = f.GetToken(username)
	}
	programDirectory := filepath.Dir(brokertest.GetProgramPath(f.T, "broker"))
	env := []string{"PATH=" + programDirectory + ":" + os.Getenv("PATH"), "BROKER_URL=" + f.URL, "BROKER_TOKEN=" + token}
	brokertest.StartProgram(f.T, "/bin/sh", env, "-c", refusal.FixCommand).RequireSuccess()
}

var usernamesByParty = map[string]string{"project_maintainer": "maintainer", "group_owner": "owner"}
