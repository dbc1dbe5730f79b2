package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/setup"
)

const (
	// sessionEvaluationTimeout limits the lookups in GitLab for all open sessions, during which the directory is locked.
	sessionEvaluationTimeout = 10 * time.Second
	maxEndedSessionGroups    = 50
)

// SessionImpact is the effect of an apply on the open sessions.
type SessionImpact struct {
	// EndedCount is the number of sessions that are authorized before the apply and not after it.
	EndedCount int64
	// Ended has the maxEndedSessionGroups largest groups of those sessions.
	Ended []EndedSessions
	// UncheckedCount is the number of sessions that could not be authorized because of an outage.
	UncheckedCount int64
}

// EndedSessions counts the sessions of one flow in one project that lose access for the same reason.
type EndedSessions struct {
	ProjectPath, FlowName string
	Reason                brokerv1.Reason
	Count                 int64
}

// openSessions stands for the open sessions that have the same binding.
type openSessions struct {
	binding directory.SessionBinding
	count   int64
	// err is the result of their authorization after the apply.
	err error
}

// evaluateSessions sets result.Sessions, and adds a hazard for each omitted key that ends sessions. An outage is an error
// only if it prevents that check and isForced is false, so that it does not delay a stated removal.
func (p *applyPlan) evaluateSessions(
	ctx context.Context, queries *store.Queries, result *ApplyResult, isForced bool,
) error {
	sessions, err := listOpenSessions(ctx, queries)
	if err != nil || len(sessions) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sessionEvaluationTimeout)
	defer cancel()
	for i, err := range authorizeSessions(ctx, p.afterView, sessions) {
		sessions[i].err = err
	}
	sessions = slices.DeleteFunc(sessions, func(s openSessions) bool { return s.err == nil })
	if len(sessions) == 0 {
		return nil
	}

	var ended, unchecked []openSessions
	for i, errBefore := range authorizeSessions(ctx, p.afterView.WithEntries(p.before), sessions) {
		switch {
		case brokererrors.IsDenial(errBefore): // these sessions end in any case
		case brokererrors.IsDenial(sessions[i].err):
			ended = append(ended, sessions[i])
		default:
			unchecked = append(unchecked, sessions[i])
			result.Sessions.UncheckedCount += sessions[i].count
		}
	}
	result.Sessions.addEndedSessions(ended)

	restored, omissions := p.file.RestoreOmittedKeys(p.before, p.after, p.options)
	if len(omissions) == 0 {
		return nil
	}
	if len(unchecked) > 0 && !isForced {
		return unchecked[0].err
	}
	result.addHazards(describeOmissions(ctx, p.afterView.WithEntries(restored), omissions, ended))
	return nil
}

func listOpenSessions(ctx context.Context, queries *store.Queries) ([]openSessions, error) {
	rows, err := queries.CountOpenSessionsByBinding(ctx)
	sessions := make([]openSessions, len(rows))
	for i, row := range rows {
		sessions[i] = openSessions{count: row.SessionCount, binding: directory.SessionBinding{
			ProjectID: row.ProjectID, ProjectPath: row.ProjectPath, FlowID: row.FlowID, FlowName: row.FlowName,
			FlowVersion: row.FlowVersion, OwnerID: row.OwnerID, ServiceAccountID: row.AccountID,
		}}
	}
	return sessions, err
}

// authorizeSessions returns the result of authorizing each of sessions in view.
func authorizeSessions(ctx context.Context, view *directory.View, sessions []openSessions) []error {
	errs := make([]error, len(sessions))
	var lookups errgroup.Group
	lookups.SetLimit(maxConcurrentLookups)
	for i := range sessions {
		lookups.Go(func() error {
			if errs[i] = ctx.Err(); errs[i] == nil {
				_, errs[i] = view.AuthorizeSession(ctx, sessions[i].binding)
			}
			return nil
		})
	}
	_ = lookups.Wait() // The results are in errs.
	return errs
}

// addEndedSessions sets EndedCount and Ended from ended.
func (impact *SessionImpact) addEndedSessions(ended []openSessions) {
	counts := map[EndedSessions]int64{}
	for _, sessions := range ended {
		binding, reason := sessions.binding, brokererrors.GetReason(sessions.err)
		counts[EndedSessions{ProjectPath: binding.ProjectPath, FlowName: binding.FlowName, Reason: reason}] += sessions.count
		impact.EndedCount += sessions.count
	}
	groups := slices.SortedFunc(maps.Keys(counts), func(a, b EndedSessions) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), strings.Compare(a.ProjectPath, b.ProjectPath),
			strings.Compare(a.FlowName, b.FlowName), cmp.Compare(a.Reason, b.Reason))
	})
	for _, group := range groups[:min(len(groups), maxEndedSessionGroups)] {
		group.Count = counts[group]
		impact.Ended = append(impact.Ended, group)
	}
}

// describeOmissions returns a hazard for each of omissions that is in or above the project of one of ended that
// restoredView, in which the omissions remove nothing, does not deny.
func describeOmissions(
	ctx context.Context, restoredView *directory.View, omissions []setup.Omission, ended []openSessions,
) []string {
	countsByPath := map[string]int64{}
	for i, err := range authorizeSessions(ctx, restoredView, ended) {
		if brokererrors.IsDenial(err) {
			continue
		}
		path := ended[i].binding.ProjectPath
		if project, found, _ := restoredView.FindProjectByID(ctx, ended[i].binding.ProjectID); found {
			path = project.Path // the project may have moved since the session started
		}
		for hasParent := true; hasParent; path, _, hasParent = strings.CutLast(path, "/") {
			countsByPath[directory.NormalizeName(path)] += ended[i].count
		}
	}
	var hazards []string
	for _, omission := range omissions {
		if count := countsByPath[directory.NormalizeName(omission.Path)]; count > 0 {
			hazards = append(hazards, omission.Describe(count))
		}
	}
	return hazards
}
