package admin

import (
	"context"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/setup"
)

const (
	// maxDiffsPerKind limits the changed entries of one kind that are compared by field.
	maxDiffsPerKind = 200
	// maxReportedHazards limits each of the two kinds of ApplyResult.Hazards.
	maxReportedHazards = 20
)

// ApplyOptions control how setup files are applied.
type ApplyOptions struct {
	// DryRun computes the changes and writes nothing.
	DryRun bool
	// Prune removes the entries that the files do not define.
	Prune bool
	// Force applies the files even if the result has hazards.
	Force bool
}

// ApplyResult holds the changes that setup files made, or would make in a dry run.
type ApplyResult struct {
	Changes *directory.Changes
	// Diffs has the first maxDiffsPerKind entries of each kind in Changes.Changed.
	Diffs map[directory.EntryLabel]setup.EntryDiff
	// LiveTokenCounts has the changed and removed entries that had tokens that were neither expired nor revoked.
	LiveTokenCounts map[directory.EntryLabel]int64
	// RevokedTokenCount is the number of those tokens that are revoked because their owner is removed.
	RevokedTokenCount int64
	Sessions          SessionImpact
	// Hazards describes the changes that are probably mistakes, and that only ApplyOptions.Force applies.
	Hazards  []string
	Warnings []*directory.Warning
}

// applyPlan is the directory before and after an apply, and the input that turns one into the other.
type applyPlan struct {
	file          *setup.File
	options       setup.Options
	before, after *directory.Entries
	// afterView indexes after.
	afterView *directory.View
}

// Apply parses sources as one setup file, and updates the directory in one transaction.
func (s *Service) Apply(
	ctx context.Context, caller *identity.Caller, sources []setup.Source, options ApplyOptions,
) (*ApplyResult, error) {
	if err := caller.Authorize(access.ActionAdminister); err != nil {
		return nil, err
	}
	ctx = gitlab.WithoutLookupLimit(ctx)
	file, err := setup.ParseSources(sources)
	if err != nil {
		return nil, err
	}
	plan := &applyPlan{file: file, options: setup.Options{
		Prune: options.Prune,
		Tools: s.tools.GetValidationCatalog(ctx, caller.View.ListToolNames),
	}}
	if s.gitLab != nil {
		if plan.options.GitLabUsers, err = s.findGitLabUserIDs(ctx, file.ListSeatUsernames()); err != nil {
			return nil, err
		}
		plan.options.GitLabNamespaces, err = s.findGitLabNamespaces(ctx, caller.View, file.ListNamespaces())
		if err != nil {
			return nil, err
		}
	}
	return s.db.TransactBulk(ctx, func(ctx context.Context, queries *store.Queries) (*ApplyResult, error) {
		if err := plan.resolveFile(ctx, queries, caller.View); err != nil {
			return nil, err
		}
		result, err := s.evaluatePlan(ctx, queries, plan, options)
		if err != nil || options.DryRun || result.Changes.IsEmpty() {
			return result, err
		}
		if len(result.Hazards) > 0 && !options.Force {
			return nil, brokererrors.NewUnsafeSetup(result.Hazards)
		}
		return result, plan.writeChanges(ctx, queries, caller, result)
	})
}

// resolveFile locks and reads the directory, and sets p.before, p.after and p.afterView, which is derived from view.
func (p *applyPlan) resolveFile(ctx context.Context, queries *store.Queries, view *directory.View) (err error) {
	if err := queries.AcquireAdvisoryLock(ctx, directory.LockName); err != nil {
		return err
	}
	if p.before, err = directory.ReadEntries(ctx, queries); err != nil {
		return err
	}
	if p.after, err = p.file.Resolve(p.before, p.options); err != nil {
		return err
	}
	if err := directory.AssignServiceGenerations(ctx, queries, p.before, p.after); err != nil {
		return err
	}
	p.afterView = view.WithEntries(p.after)
	return nil
}

// evaluatePlan returns the changes of plan and their effects. It writes nothing.
func (s *Service) evaluatePlan(
	ctx context.Context, queries *store.Queries, plan *applyPlan, options ApplyOptions,
) (*ApplyResult, error) {
	result := &ApplyResult{
		Changes:  directory.CompareEntries(plan.before, plan.after),
		Warnings: slices.Concat(plan.afterView.ListFlowWarnings(), plan.afterView.ListRuleWarnings(s.tools.GetCatalog())),
	}
	if result.Changes.IsEmpty() {
		return result, nil
	}
	differ := setup.Differ{Before: plan.before, After: plan.after, GitLabUsernames: s.findChangedSeatNames(ctx, plan)}
	result.Diffs = map[directory.EntryLabel]setup.EntryDiff{}
	for _, label := range limitPerKind(result.Changes.Changed, maxDiffsPerKind) {
		result.Diffs[label] = differ.CompareEntry(label)
	}
	if err := plan.evaluateTokens(ctx, queries, result); err != nil {
		return nil, err
	}
	return result, plan.evaluateSessions(ctx, queries, result, options.Force)
}

// limitPerKind returns the first maxCount of labels of each kind.
func limitPerKind(labels []directory.EntryLabel, maxCount int) []directory.EntryLabel {
	var limited []directory.EntryLabel
	countsByKind := map[string]int{}
	for _, label := range labels {
		if countsByKind[label.Kind]++; countsByKind[label.Kind] <= maxCount {
			limited = append(limited, label)
		}
	}
	return limited
}

// writeChanges stores the changes in result, revokes the tokens of removed entries, and records the audit event.
func (p *applyPlan) writeChanges(
	ctx context.Context, queries *store.Queries, caller *identity.Caller, result *ApplyResult,
) error {
	if err := queries.RecordRemovedServices(ctx, findRemovedTokenOwners(p.before, p.after).Services); err != nil {
		return err
	}
	if err := result.Changes.Write(ctx, queries); err != nil {
		return err
	}
	tokens := newTokenStore(
		queries,
		caller,
		func(id int64) *access.Account { return p.before.Accounts[id] },
		TokenOwner{},
	)
	if _, err := tokens.RevokeTokens(ctx, findRemovedTokenOwners(p.before, p.after)); err != nil {
		return err
	}
	if err := recordAdminEvent(ctx, queries, caller, store.AuditSetupApplied, formatAuditDetail(result)); err != nil {
		return err
	}
	return directory.PublishEntries(ctx, queries, p.before, p.after)
}

// recordAdminEvent inserts the audit event of caller.
func recordAdminEvent(
	ctx context.Context, queries *store.Queries, caller *identity.Caller, action, detail string,
) error {
	event := store.InsertAuditEventsParams{Action: action, Actor: caller.String(), Detail: detail}
	return queries.RecordAuditEvents(ctx, event)
}
