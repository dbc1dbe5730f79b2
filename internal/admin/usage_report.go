package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/settings"
)

// UsageDimension is what the rows of a UsageReport are grouped by.
type UsageDimension string

// The dimensions. The query ListUsageSubtotals uses the same values.
const (
	UsageByUser    UsageDimension = "user"
	UsageByProject UsageDimension = "project"
	UsageByFlow    UsageDimension = "flow"
	UsageByModel   UsageDimension = "model"
	UsageByDay     UsageDimension = "day"
)

var usageDimensions = []UsageDimension{UsageByUser, UsageByProject, UsageByFlow, UsageByModel, UsageByDay}

// UsageRequest selects a UsageReport.
type UsageRequest struct {
	By UsageDimension
	// Target is empty for the whole broker, which only an admin may read.
	Target settings.Target
	// Since is inclusive and Until is exclusive. They are widened to whole days in UTC, and nil is unbounded.
	Since, Until *time.Time
}

// UsageReport is the result of ListUsage.
type UsageReport struct {
	Rows []UsageRow
	// Total includes the omitted rows, and counts a session once even if it used several models.
	Total           UsageRow
	OmittedRowCount int
	// Since and Until are those of the request, after rounding.
	Since, Until *time.Time
}

// ListUsage returns the sessions, run time, tokens and cost that request selects.
func (s *Service) ListUsage(ctx context.Context, caller *identity.Caller, request UsageRequest) (UsageReport, error) {
	if err := caller.Authorize(access.ActionReadUsage); err != nil {
		return UsageReport{}, err
	}
	params, err := request.buildParams()
	if err != nil {
		return UsageReport{}, err
	}
	if params.TopGroupID, params.ProjectIds, err = resolveUsageScope(ctx, caller, request.Target); err != nil {
		return UsageReport{}, err
	}
	return readUsageReport(ctx, s.db, params)
}

// buildParams validates r, and returns its dimension and its days.
func (r UsageRequest) buildParams() (store.ListUsageSubtotalsParams, error) {
	const day = 24 * time.Hour
	var violations brokererrors.Violations
	if !slices.Contains(usageDimensions, r.By) {
		violations.Add("by", "must be one of "+strings.Join(text.ToStrings(usageDimensions), ", "))
	}
	if r.Since != nil && r.Until != nil && !r.Until.After(*r.Since) {
		violations.Add("until", "must be after since")
	}
	params := store.ListUsageSubtotalsParams{Dimension: string(r.By)}
	if r.Since != nil {
		params.Since = new(r.Since.UTC().Truncate(day))
	}
	if r.Until != nil {
		params.Until = new(r.Until.UTC().Add(day - time.Nanosecond).Truncate(day))
	}
	return params, violations.ToError()
}

// resolveUsageScope checks that caller manages target, and returns the filter that selects it. A top-level group is
// selected by its recorded ID, so that its cost is what its budget counts, even after a project is moved or deleted.
func resolveUsageScope(
	ctx context.Context, caller *identity.Caller, target settings.Target,
) (topGroupID int64, projectIDs []int64, err error) {
	if target == (settings.Target{}) {
		if caller.User != nil {
			return 0, nil, brokererrors.NewTokenNotAllowed("A person's token", "read the usage of the whole broker",
				"an admin (a Maintainer can name their project, and an Owner their group)")
		}
		return 0, nil, nil
	}
	chain, err := target.ResolveManaged(ctx, caller, "reading its usage")
	switch {
	case err != nil:
		return 0, nil, err
	case chain[0].Kind == access.NamespaceProject:
		return 0, []int64{chain[0].ID}, nil
	case len(chain) == 1:
		return chain[0].ID, nil, nil
	}
	projectIDs, err = caller.View.ListGroupProjectIDs(ctx, chain[0].ID)
	// For a subgroup without projects, nil would select every project.
	return 0, append([]int64{}, projectIDs...), err
}

// readUsageReport returns the report that params selects, without authorization.
func readUsageReport(ctx context.Context, db *postgres.DB, params store.ListUsageSubtotalsParams) (UsageReport, error) {
	subtotals, err := db.ReadWithCustomPlan(ctx,
		func(ctx context.Context, queries *store.Queries) ([]store.ListUsageSubtotalsRow, error) {
			return queries.ListUsageSubtotals(ctx, params)
		})
	if err != nil {
		return UsageReport{}, err
	}
	report := mergeSubtotals(UsageDimension(params.Dimension), subtotals)
	report.Since, report.Until = params.Since, params.Until
	return report, nil
}
