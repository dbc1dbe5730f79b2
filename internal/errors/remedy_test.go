package errors_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	brokererrors "example.com/broker/internal/errors"
)

func TestFixInSettings_QuotesArgumentsAndKeepsFlagBeforeSeparator(t *testing.T) {
	t.Parallel()
	remedy := brokererrors.FixInSettings(brokererrors.Namespace{Path: "acme/web", IsGroup: true},
		"flow", "enable", "--", "-it's $(id)")

	refusal := brokererrors.NewSessionFlowNotFound("review", "acme/web/shop").WithRemedy(remedy).
		WithDeployment(brokererrors.Deployment{PublicURL: "https://broker.example.com/"})

	assert.Equal(t, `broker flow enable --group acme/web -- '-it'"'"'s $(id)'`, refusal.GetFixCommand())
	assert.Equal(t, "https://broker.example.com/settings?group=acme/web", refusal.GetFixURL())
	assert.Equal(t, brokererrors.FixedByGroupOwner, refusal.GetResponsibleParty())
}

func TestWithDeployment_ResolvesJoinedRefusalsWithoutChangingThem(t *testing.T) {
	t.Parallel()
	location := brokererrors.FlowLocation{Project: "acme/shop", Group: "acme", Flow: "triage"}
	joined := brokererrors.WithNoSessionStarted(brokererrors.Join([]*brokererrors.Refusal{
		brokererrors.NewFlowDisabled(location), brokererrors.NewProjectArchived(location),
		brokererrors.NewFlowRestricted(location),
	}))
	before := joined.Error()

	actual := joined.WithDeployment(brokererrors.Deployment{GitLabURL: "https://gitlab.example", OperatorContact: "#duo"})

	assert.Contains(t, actual.Error(), "Owner of the group acme to restore it at https://gitlab.example/acme/shop/edit")
	assert.Equal(t, 1, strings.Count(actual.Error(), "#duo"))
	assert.True(t, strings.HasSuffix(actual.Error(), "To reach an operator: #duo. No session was started."))
	assert.Equal(t, before, joined.Error())
}

func TestWithCallerAuthority_ExcludesAdminFromRemediesInGitLab(t *testing.T) {
	t.Parallel()
	refusal := brokererrors.NewRoleTooLow("ada", brokererrors.RoleMismatch{Project: "acme/shop"})
	isAdmin := func(authority brokererrors.Authority) bool { return authority.IncludesAdmin }

	assert.ErrorContains(t, refusal.WithCallerAuthority(isAdmin), "You can ")
	withGitLab := refusal.WithDeployment(brokererrors.Deployment{GitLabURL: "https://gitlab.example"})
	assert.ErrorContains(t, withGitLab.WithCallerAuthority(isAdmin), "Ask a Maintainer")
}
