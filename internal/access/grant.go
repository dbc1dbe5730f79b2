package access

import (
	"cmp"
	"fmt"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/tool"
)

// Grant proves that a session is authorized, and holds what was authorized. Its fields are unexported, so only this
// package can create a usable one. Inserting a session and signing a token both require a Grant.
type Grant struct {
	owner          *Account
	serviceAccount *Account
	project        *Project
	consumer       Consumer
	flow           *Flow
	version        *Version
	level          Level
}

func newGrant(membership ProjectMembership, flow EnabledFlow) *Grant {
	return &Grant{
		owner:          membership.User,
		serviceAccount: flow.ServiceAccount,
		project:        membership.Project,
		consumer:       flow.Consumer,
		flow:           flow.Flow,
		version:        flow.Flow.FindVersion(flow.Consumer.Version),
		level:          min(membership.Level, flow.ServiceAccountLevel),
	}
}

// GetOwner returns the user for whom the session runs.
func (g *Grant) GetOwner() *Account { return g.owner }

// GetServiceAccount returns the account as which the job acts.
func (g *Grant) GetServiceAccount() *Account { return g.serviceAccount }

// GetProject returns the only project that the session may access.
func (g *Grant) GetProject() *Project { return g.project }

// GetConsumer returns the entry that enables the flow in the project.
func (g *Grant) GetConsumer() Consumer { return g.consumer }

// GetFlow returns the flow.
func (g *Grant) GetFlow() *Flow { return g.flow }

// GetVersion returns the version of the flow that the session runs.
func (g *Grant) GetVersion() *Version { return g.version }

// GetLevel returns the lower of the owner's and the service account's roles in the project.
func (g *Grant) GetLevel() Level { return g.level }

// GetToolPolicy returns the policy that governs the session's tools.
func (g *Grant) GetToolPolicy() tool.Policy { return g.project.GetToolPolicy(g.flow) }

// WithMaxLevel returns a grant whose level is at most maxLevel. It keeps a later promotion from raising the level of a
// token that is already issued.
func (g *Grant) WithMaxLevel(maxLevel Level) *Grant {
	if g.level <= maxLevel {
		return g
	}
	lowered := *g
	lowered.level = maxLevel
	return &lowered
}

// RequireLevel returns ROLE_TOO_LOW if the level of g is below minLevel.
func (g *Grant) RequireLevel(minLevel Level) error {
	if g.level >= minLevel {
		return nil
	}
	return brokererrors.NewSessionRoleTooLow(brokererrors.RoleMismatch{
		Project: g.project.Path, Role: g.level.String(), RequiredRole: minLevel.String(),
	})
}

// NewToolDeniedError returns the TOOL_DENIED refusal for decision, whose effect must be deny.
func (g *Grant) NewToolDeniedError(decision tool.Decision) error {
	location, toolName := newFlowLocation(g.project, g.flow), string(decision.Rule)
	remedy := g.project.Settings.getUnsetRemedy(NewToolRuleKey(decision.Rule))
	switch decision.Origin {
	case tool.OriginGroup:
		location.Group = cmp.Or(decision.SubgroupPath, location.Group)
		return brokererrors.NewToolDeniedByGroup(location, toolName).WithRemedy(remedy)
	case tool.OriginFlow:
		return brokererrors.NewToolNotInFlow(location, toolName)
	default:
		return brokererrors.NewToolDeniedByProject(location, toolName).WithRemedy(remedy)
	}
}

// FormatBranchPrefix returns the prefix of every branch that the session sessionID may write.
func FormatBranchPrefix(sessionID int64) string { return fmt.Sprintf("duo/%d/", sessionID) }
