package integration

import (
	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// setGroupLevel returns a step that gives username level in the group, or no role if level is 0.
func setGroupLevel(username string, level int) func(*remedyFixture) {
	return editSetup(func(s *remedySetup) {
		if s.groupLevels[username] = level; level == 0 {
			delete(s.groupLevels, username)
		}
	})
}

// addProjectMember returns the action that gives username level in the project.
func addProjectMember(username string, level int) remedyAction {
	return actInDirectory(brokererrors.FixedByProjectMaintainer, "/PROJECT/-/project_members",
		editSetup(func(s *remedySetup) { s.projectLevels[username] = level }))
}

// stateGroupKeys and stateProjectKeys return a step that applies the setup with the additional YAML keys.
func stateGroupKeys(keys string) func(*remedyFixture) {
	return editSetup(func(s *remedySetup) { s.group = keys })
}

func stateProjectKeys(keys string) func(*remedyFixture) {
	return editSetup(func(s *remedySetup) { s.project = keys })
}

// setInGroup and setInProject return a step in which an Owner or a Maintainer makes the assignment KEY=VALUE.
func setInGroup(assignment string) func(*remedyFixture) {
	return runCommandAs("owner", "settings", "set", "--group", "GROUP", assignment)
}

func setInProject(assignment string) func(*remedyFixture) {
	return runCommandAs("maintainer", "settings", "set", "--project", "PROJECT", assignment)
}

// The steps on an available flow.
var (
	makeFlowAvailable    = editSetup(func(s *remedySetup) { s.flowList = "available_flows" })
	enableFlowInProject  = runCommandAs("maintainer", "flow", "enable", "--project", "PROJECT", "--", "FLOW")
	disableFlowInProject = runCommandAs("maintainer", "flow", "disable", "--project", "PROJECT", "--", "FLOW")
	disableFlowInGroup   = runCommandAs("owner", "flow", "disable", "--group", "GROUP", "--", "FLOW")
)

func (f *remedyFixture) switchDuoOnInProject() *client.Refusal {
	request := &brokerv1.UpdateSettingsRequest{Project: f.project, Set: map[string]string{"duo": "true"}}
	return f.toRefusal(brokertest.DiscardResult(f.NewClient(f.token).Settings.UpdateSettings(f.Context(), request)))
}

func (f *remedyFixture) switchDuoOnInGroup() *client.Refusal {
	request := &brokerv1.UpdateSettingsRequest{Group: f.group, Set: map[string]string{"duo": "true"}}
	return f.toRefusal(brokertest.DiscardResult(f.NewClient(f.token).Settings.UpdateSettings(f.Context(), request)))
}

func (f *remedyFixture) enableFlow() *client.Refusal {
	request := &brokerv1.EnableFlowRequest{Project: f.project, Flow: f.flow}
	return f.toRefusal(brokertest.DiscardResult(f.NewClientAs("maintainer").Settings.EnableFlow(f.Context(), request)))
}

// removeFlowFromGroup applies the group without its consumer.
func (f *remedyFixture) removeFlowFromGroup() {
	original := f.setup
	f.setup.flowList = ""
	f.applySetup()
	f.setup = original
}

func listProjectRemedyCases() []remedyCase {
	const notFound, roleTooLow = brokerv1.Reason_PROJECT_NOT_FOUND, brokerv1.Reason_ROLE_TOO_LOW
	removeDeveloper, demoteDeveloper := setGroupLevel("developer", 0), setGroupLevel("developer", gitlabtest.Reporter)
	addDeveloper := addProjectMember("developer", gitlabtest.Developer)
	raiseRoles := addProjectMember("developer", gitlabtest.Maintainer)
	raiseRoles.run = runSteps(
		raiseRoles.run,
		addProjectMember("duo", gitlabtest.Maintainer).run,
		(*remedyFixture).startRun,
	)
	return append(listSettingRemedyCases(), []remedyCase{
		{name: "hidden", reason: notFound, cause: removeDeveloper, remedy: actAsCaller(addDeveloper.run)},
		{
			name: "delegated", reason: notFound, variant: brokererrors.VariantDelegated,
			cause: runSteps(removeDeveloper, (*remedyFixture).becomeDelegatingService), remedy: actAsCaller(addDeveloper.run),
		},
		{
			name: "other host", reason: notFound, variant: brokererrors.VariantOtherHost, requiresGitLab: true,
			cause:  func(f *remedyFixture) { f.request.Project = "https://other.example.com/" + f.project },
			remedy: actAsCaller(func(f *remedyFixture) { f.request.Project = f.project }),
		},
		{
			name: "group is not onboarded", reason: notFound, variant: brokererrors.VariantProjectNotServed,
			requiresGitLab: true, remedy: actAsOperator((*remedyFixture).applySetup),
			cause: func(f *remedyFixture) {
				f.id, f.group = f.id+5000, "new-"+f.group
				f.project, f.flow = f.group+"/shop", f.group
				f.request.Project, f.request.Flow = f.project, f.flow
				f.updateGitLab()
				f.gitLab.RemoveMember(f.group, directoryAccountID)
			},
		},
		{
			name:    "group",
			reason:  notFound,
			variant: brokererrors.VariantGroupRequest,
			cause: useTokenOf(
				"outsider",
			),
			call:   (*remedyFixture).switchDuoOnInGroup,
			remedy: actAsCaller(useTokenOf("owner")),
		},
		{
			name: "owner of a session", reason: notFound, variant: brokererrors.VariantRunningSession,
			cause: runSteps((*remedyFixture).becomeJob, removeDeveloper), call: (*remedyFixture).readSession,
			remedy: addDeveloper,
		},
		{name: "start", reason: roleTooLow, cause: demoteDeveloper, remedy: addDeveloper},
		{
			name: "delegated", reason: roleTooLow, variant: brokererrors.VariantDelegated,
			cause: runSteps(demoteDeveloper, (*remedyFixture).becomeDelegatingService), remedy: addDeveloper,
		},
		{
			name: "session token", reason: roleTooLow, variant: brokererrors.VariantSessionTokenRole,
			cause: (*remedyFixture).startRun, call: authorizeRunToken(gitlabtest.Maintainer), remedy: raiseRoles,
		},
		{
			name: "project settings", reason: roleTooLow, variant: brokererrors.VariantProjectManagement,
			call:   (*remedyFixture).switchDuoOnInProject,
			remedy: remedyAction{party: brokererrors.FixedByProjectMaintainer, run: useTokenOf("maintainer")},
		},
		{
			name: "group settings", reason: roleTooLow, variant: brokererrors.VariantGroupRequest,
			call:   (*remedyFixture).switchDuoOnInGroup,
			remedy: remedyAction{party: brokererrors.FixedByGroupOwner, run: useTokenOf("owner")},
		},
	}...)
}

func listSettingRemedyCases() []remedyCase {
	const notFound, locked = brokerv1.Reason_FLOW_NOT_FOUND, brokerv1.Reason_SETTING_LOCKED
	return []remedyCase{
		{name: "available", reason: notFound, cause: makeFlowAvailable, remedy: commandOfMaintainer},
		{
			name: "available at a draft version", reason: notFound, remedy: commandOfMaintainer,
			cause: editSetup(func(s *remedySetup) { s.flowList, s.version = "available_flows", "draft: true" }),
		},
		{
			name: "disabled by the group", reason: notFound,
			cause: runSteps(makeFlowAvailable, disableFlowInGroup), remedy: commandOfOwner,
		},
		{
			name: "not in the setup", reason: notFound,
			cause: (*remedyFixture).removeFlowFromGroup, remedy: actAsOperator((*remedyFixture).applySetup),
		},
		{
			name: "not allowed for the service", reason: notFound,
			cause: runSteps(editSetup(func(s *remedySetup) { s.service = "can: [delegate], flows: []" }),
				(*remedyFixture).becomeDelegatingService),
			remedy: actAsOperator(editSetup(func(s *remedySetup) { s.service = "can: [delegate]" })),
		},
		{
			name: "not available", reason: notFound, variant: brokererrors.VariantFlowNotAvailable,
			cause: (*remedyFixture).removeFlowFromGroup, call: (*remedyFixture).enableFlow,
			remedy: actAsOperator(makeFlowAvailable),
		},
		{
			name: "disabled during a session", reason: notFound, variant: brokererrors.VariantRunningSession,
			cause: runSteps(makeFlowAvailable, enableFlowInProject, (*remedyFixture).becomeJob, disableFlowInProject),
			call:  (*remedyFixture).readSession, remedy: commandOfMaintainer,
		},
		{
			name: "stated", reason: locked, cause: runSteps(stateProjectKeys("duo: false"), useTokenOf("maintainer")),
			call: (*remedyFixture).switchDuoOnInProject, remedy: actAsOperator(stateProjectKeys("")),
		},
		{
			name: "setting of the group", reason: locked, variant: brokererrors.VariantGroupLevel,
			cause: runSteps(setInGroup("duo=false"), useTokenOf("maintainer")),
			call:  (*remedyFixture).switchDuoOnInProject, remedy: commandOfOwner,
		},
		{
			name: "flow of the group", reason: locked, variant: brokererrors.VariantGroupLevel,
			cause: runSteps(makeFlowAvailable, disableFlowInGroup), call: (*remedyFixture).enableFlow, remedy: commandOfOwner,
		},
		{
			// The remedy achieves what the call is for, so the Owner makes the call only while the plan differs.
			name: "plan", reason: locked, variant: brokererrors.VariantOperatorOnlySetting,
			cause: stateGroupKeys("plan: free"), remedy: actAsOperator(stateGroupKeys("plan: premium")),
			call: func(f *remedyFixture) *client.Refusal {
				settings := f.NewClientAs("owner").Settings
				listed, _ := settings.ListSettings(f.Context(), &brokerv1.ListSettingsRequest{Group: f.group})
				for _, setting := range listed.GetSettings() {
					if setting.GetKey() == "plan" && setting.GetValue() == "premium" {
						return nil
					}
				}
				request := &brokerv1.UpdateSettingsRequest{Group: f.group, Set: map[string]string{"plan": "premium"}}
				return f.toRefusal(brokertest.DiscardResult(settings.UpdateSettings(f.Context(), request)))
			},
		},
	}
}
