package directory

import (
	"context"
	"slices"
	"strconv"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/gitlab"
)

// LoadFacts returns the facts that access.Decide and access.Explain need for request, except the session count and its
// limit. It skips the lookups for the checks that the request cannot reach, because each may be a call to GitLab.
func (v *View) LoadFacts(ctx context.Context, request *access.Request) (access.Facts, error) {
	target := request.GetTarget()
	user := request.GetCaller().User
	if target.OnBehalfOf != "" {
		var err error
		if user, _, err = v.FindAccountByName(ctx, target.OnBehalfOf); err != nil {
			return access.Facts{}, err
		}
	}
	membership, project, err := v.loadMembership(ctx, user, target.Project)
	if err != nil {
		return access.Facts{}, err
	}
	facts := access.Facts{Membership: membership, HasRunnerProject: v.options.HasRunnerProject}
	if !request.CanSeeProject(membership) || membership.Level < access.Developer {
		return facts, nil
	}

	facts.Flows = v.listEnabledFlows(project)
	index := slices.IndexFunc(facts.Flows, request.SelectsFlow)
	if index < 0 {
		facts.DisabledFlow = v.findDisabledFlow(project, request)
	} else if request.IsStart() && !request.SuggestsAlternatives(facts.Flows[index]) {
		facts.Flows = facts.Flows[index : index+1]
	}
	for i := range facts.Flows {
		facts.Flows[i].Halt = v.findHalt(project, facts.Flows[i].Flow, user, !request.IsForOtherMember())
		if err := v.loadServiceAccount(ctx, project, &facts.Flows[i]); err != nil {
			return access.Facts{}, err
		}
	}
	return facts, nil
}

// LoadMembership returns the role of user, which may be nil, in the project that reference names.
func (v *View) LoadMembership(
	ctx context.Context, user *access.Account, reference string,
) (access.ProjectMembership, error) {
	membership, _, err := v.loadMembership(ctx, user, reference)
	return membership, err
}

// loadMembership is LoadMembership, and also returns the resolved project, which is nil if it does not exist.
func (v *View) loadMembership(
	ctx context.Context, user *access.Account, reference string,
) (access.ProjectMembership, *ResolvedProject, error) {
	membership := access.ProjectMembership{User: user}
	project, found, err := v.FindProject(ctx, reference)
	if err != nil || !found {
		return membership, nil, err
	}
	membership.Project = &project.Project
	if user != nil {
		membership.Level, err = v.GetProjectLevel(ctx, project, user.ID)
	}
	return membership, project, err
}

// SessionBinding holds what a session was granted at its start. These values never change.
type SessionBinding struct {
	ProjectID        int64
	ProjectPath      string
	FlowID           int64
	FlowName         string
	FlowVersion      string
	OwnerID          int64
	ServiceAccountID int64
	// SupersededVersion is the definition of FlowVersion if the flow does not list it. Only a claim needs it: if it is
	// nil, the version of the grant has only a name.
	SupersededVersion *access.Version
}

// AuthorizeSession authorizes an existing session against v, using the flow version and the service account in binding.
func (v *View) AuthorizeSession(ctx context.Context, binding SessionBinding) (*access.Grant, error) {
	ctx = gitlab.WithoutLookupLimit(ctx)
	owner, _, err := v.FindAccount(ctx, binding.OwnerID)
	if err != nil {
		return nil, err
	}
	membership, project, err := v.loadMembership(ctx, owner, strconv.FormatInt(binding.ProjectID, 10))
	if err != nil {
		return nil, err
	}
	if err := v.checkConfiguration(ctx, membership, binding); err != nil {
		return nil, err
	}
	var flow *access.EnabledFlow
	if consumer, isEnabled := project.findConsumer(binding.FlowID); isEnabled {
		consumer.Version, consumer.AccountID = binding.FlowVersion, binding.ServiceAccountID
		flow = new(v.newEnabledFlow(consumer))
		flow.Flow = v.includeSessionVersion(flow.Flow, binding)
		flow.Halt = v.findHalt(project, flow.Flow, owner, false)
		if err := v.loadServiceAccount(ctx, project, flow); err != nil {
			return nil, err
		}
	}
	grant, err := access.AuthorizeRunningSession(membership, flow, binding.ProjectPath, binding.FlowName)
	if err != nil {
		return nil, v.completeSessionRefusal(err, project, binding.FlowID)
	}
	return grant, nil
}

// findConsumer returns the consumer that enables flowID in p. A nil p has no consumers.
func (p *ResolvedProject) findConsumer(flowID int64) (consumer access.Consumer, found bool) {
	if p == nil {
		return access.Consumer{}, false
	}
	setting, _ := p.Settings.ResolveFlow(flowID)
	return setting.Consumer, setting.IsEnabled
}

// listEnabledFlows returns the enabled flows of project, ordered by consumer ID. It does not load their service
// accounts.
func (v *View) listEnabledFlows(project *ResolvedProject) []access.EnabledFlow {
	settings := project.Settings.ListFlows()
	flows := make([]access.EnabledFlow, 0, len(settings))
	for _, setting := range settings {
		if setting.IsEnabled {
			flows = append(flows, v.newEnabledFlow(setting.Consumer))
		}
	}
	return flows
}

// newEnabledFlow returns the flow that consumer enables, without its service account and its halt.
func (v *View) newEnabledFlow(consumer access.Consumer) access.EnabledFlow {
	flow := access.EnabledFlow{Consumer: consumer, Flow: v.GetFlow(consumer.FlowID)}
	for group := v.GetGroup(flow.Flow.PublisherID); group != nil; group = v.GetGroup(group.ParentID) {
		flow.PublisherTopGroupID = group.ID
	}
	return flow
}

// loadServiceAccount sets the service account of flow and its role in project, if the consumer names one that exists.
func (v *View) loadServiceAccount(ctx context.Context, project *ResolvedProject, flow *access.EnabledFlow) error {
	if flow.Consumer.AccountID == 0 {
		return nil
	}
	account, found, err := v.FindAccount(ctx, flow.Consumer.AccountID)
	if err != nil || !found {
		return err
	}
	flow.ServiceAccount = account
	flow.ServiceAccountLevel, err = v.GetProjectLevel(ctx, project, account.ID)
	return err
}
