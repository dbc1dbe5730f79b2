package usage

import (
	"context"
	"maps"
	"slices"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/postgres/store"
)

// ledgerLockName is the advisory lock that serializes admissions and settlements. Replicas of different versions share
// it. One lock is enough, because each replica holds it once for a whole batch.
const ledgerLockName = "broker model usage"

// transact calls fn in a transaction that holds the lock of the ledger.
func (l *Ledger) transact(ctx context.Context, fn func(context.Context, *store.Queries) error) error {
	_, err := l.config.DB.Transact(ctx, func(ctx context.Context, queries *store.Queries) (struct{}, error) {
		if err := queries.AcquireAdvisoryLock(ctx, ledgerLockName); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, fn(ctx, queries)
	})
	return err
}

// ReadMonthlySpending returns what the user ownerID and the top-level group groupID have spent in the current month.
func ReadMonthlySpending(ctx context.Context, queries *store.Queries, groupID, ownerID int64) (access.Spending, error) {
	spent, scope := newTotals(), budgetScope{groupID: groupID, ownerID: ownerID}
	err := spent.readMonthlyTotals(ctx, queries, []budgetScope{scope})
	return spent.getSpending(scope), err
}

// readMonthlyTotals sets the totals of the users and groups of scopes to what they have spent in the current month.
func (t totals) readMonthlyTotals(ctx context.Context, queries *store.Queries, scopes []budgetScope) error {
	if len(scopes) == 0 {
		return nil
	}
	var groupIDs, ownerIDs []int64
	for _, scope := range scopes {
		groupIDs, ownerIDs = append(groupIDs, scope.groupID, scope.groupID), append(ownerIDs, scope.ownerID, 0)
	}
	rows, err := queries.ListMonthlySpending(ctx, groupIDs, ownerIDs)
	for _, row := range rows {
		t.monthly[monthlyKey{row.GroupID, row.OwnerID}] = access.Microusd(row.CostMicrousd)
	}
	return err
}

// readBalances reads the amounts that the budgets of admissions are compared with.
func readBalances(ctx context.Context, queries *store.Queries, admissions []*admission) (*balances, error) {
	var sessionIDs, groupIDs []int64
	var monthlyScopes []budgetScope
	for _, request := range admissions {
		scope := request.getScope()
		sessionIDs, groupIDs = append(sessionIDs, scope.sessionID), append(groupIDs, scope.groupID)
		if request.Grant.GetProject().Group.HasMonthlyBudget() {
			monthlyScopes = append(monthlyScopes, scope)
		}
	}
	current := &balances{spent: newTotals(), refusalsBySession: map[int64]string{}}
	sessions, err := queries.ListSessionSpending(ctx, sessionIDs)
	if err != nil {
		return nil, err
	}
	for _, session := range sessions {
		current.spent.bySession[session.ID] = access.Microusd(session.CostMicrousd)
		current.refusalsBySession[session.ID] = session.BudgetRefusal
	}
	if err := current.spent.readMonthlyTotals(ctx, queries, monthlyScopes); err != nil {
		return nil, err
	}

	current.spentAndReserved = totals{maps.Clone(current.spent.bySession), maps.Clone(current.spent.monthly)}
	reservations, err := queries.ListReservedCosts(ctx, slices.Compact(groupIDs))
	for _, reserved := range reservations {
		scope := budgetScope{sessionID: reserved.SessionID, ownerID: reserved.OwnerID, groupID: reserved.GroupID}
		current.spentAndReserved.addCost(scope, access.Microusd(reserved.CostMicrousd))
	}
	return current, err
}

// storeRefusal records in the session whether decision is a refusal, so that the end of the session can state it.
func (b *balances) storeRefusal(ctx context.Context, queries *store.Queries, sessionID int64, decision error) error {
	guidance := ""
	if brokererrors.IsRefusal(decision) {
		guidance = decision.Error()
	}
	if guidance == b.refusalsBySession[sessionID] {
		return nil
	}
	b.refusalsBySession[sessionID] = guidance
	return queries.SetBudgetRefusal(ctx, sessionID, guidance)
}

func insertReservations(ctx context.Context, queries *store.Queries, admitted []*admission, lease time.Duration) error {
	if len(admitted) == 0 {
		return nil
	}
	params := store.InsertReservationsParams{LeaseSeconds: lease.Seconds()}
	for _, request := range admitted {
		scope := request.getScope()
		params.Ids = append(params.Ids, request.id)
		params.SessionIds = append(params.SessionIds, scope.sessionID)
		params.GroupIds = append(params.GroupIds, scope.groupID)
		params.OwnerIds = append(params.OwnerIds, scope.ownerID)
		params.Models = append(params.Models, request.Model)
		params.InputTokens = append(params.InputTokens, request.WorstCase.Tokens.Input)
		params.OutputTokens = append(params.OutputTokens, request.WorstCase.Tokens.Output)
		params.Costs = append(params.Costs, int64(request.WorstCase.Cost))
	}
	return queries.InsertReservations(ctx, params)
}

func renewReservations(ctx context.Context, queries *store.Queries, ids []ReservationID, lease time.Duration) error {
	if len(ids) == 0 {
		return nil
	}
	return queries.RenewReservations(ctx, lease.Seconds(), ids)
}

// settleReservations stores settlements. It ignores those whose reservation no longer exists, so it is idempotent.
func settleReservations(ctx context.Context, queries *store.Queries, settlements []*settlement) error {
	if len(settlements) == 0 {
		return nil
	}
	var params store.SettleReservationsParams
	for _, settled := range settlements {
		var charge Charge
		if settled.charge != nil {
			charge = *settled.charge
		}
		params.Ids = append(params.Ids, settled.id)
		params.AreCharged = append(params.AreCharged, settled.charge != nil)
		params.AreEstimates = append(params.AreEstimates, charge.IsEstimate)
		params.InputTokens = append(params.InputTokens, charge.Tokens.Input)
		params.CacheReadTokens = append(params.CacheReadTokens, charge.Tokens.CacheRead)
		params.CacheWriteTokens = append(params.CacheWriteTokens, charge.Tokens.CacheWrite)
		params.OutputTokens = append(params.OutputTokens, charge.Tokens.Output)
		params.Costs = append(params.Costs, int64(charge.Cost))
	}
	return queries.SettleReservations(ctx, params)
}

// settleExpiredReservations charges the worst case of each expired reservation. Its replica may have delivered the whole
// response, and no lower amount is certain to cover that.
func settleExpiredReservations(ctx context.Context, queries *store.Queries) error {
	rows, err := queries.ListExpiredReservations(ctx)
	if err != nil {
		return err
	}
	settlements := make([]*settlement, len(rows))
	for index, row := range rows {
		settlements[index] = &settlement{id: row.ID, charge: &Charge{
			Tokens:     access.TokenCounts{Input: row.InputTokens, Output: row.OutputTokens},
			Cost:       access.Microusd(row.CostMicrousd),
			IsEstimate: true,
		}}
	}
	return settleReservations(ctx, queries, settlements)
}
