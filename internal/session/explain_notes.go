package session

import (
	"context"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
)

const hostsNotEnforcedPrefix = "allowed_hosts is not enforced"

// loadFlowNotes returns the conditions of flow in project that do not refuse a start, and that its user should know.
func (s *Service) loadFlowNotes(
	ctx context.Context, view *directory.View, project *access.Project, flow access.EnabledFlow,
) []string {
	var workers workerAvailability
	if flow.Consumer.Runner == access.RunnerWorker {
		workers = s.presence.getAvailability(ctx, view, project.Group.ID, flow.Flow.ID)
	}
	return listFlowNotes(flow.Consumer.Runner, workers)
}

// listFlowNotes returns the notes for a flow with runner. A version that lists no allowed_hosts also gets the note about
// them, because an empty list allows no host.
func listFlowNotes(runner access.Runner, workers workerAvailability) []string {
	var notes []string
	switch {
	case workers.isAbsent:
		notes = append(notes, NoWorkerNote)
	case workers.isBusy:
		notes = append(notes, "Every worker that may claim this flow is busy, so a session would wait for a free slot.")
	}
	switch {
	case runner == access.RunnerCaller:
		notes = append(notes, hostsNotEnforcedPrefix+": the caller runs the agent, with its own network access.")
	case runner == access.RunnerGitLabCI:
		notes = append(notes, hostsNotEnforcedPrefix+` unless the CI job runs "broker job --isolation sandbox". `+
			"Otherwise the agent has the network access of the GitLab runner.")
	case workers.hasUnsandboxed:
		notes = append(notes, hostsNotEnforcedPrefix+" on a connected worker that may claim this flow, because it has "+
			"no sandbox. An operator can restart it with --isolation sandbox.")
	}
	return notes
}
