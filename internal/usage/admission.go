package usage

import (
	"context"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

// operation is one element of a batch. Exactly one field is set. Both kinds share a batch, and so a commit.
type operation struct {
	admission  *admission
	settlement *settlement
}

// admission asks for the reservation id.
type admission struct {
	id ReservationID
	Request
}

// settlement ends the reservation id. charge is nil if the request costs nothing.
type settlement struct {
	id     ReservationID
	charge *Charge
}

// budgetScope identifies the session, the user and the group that a request is charged to.
type budgetScope struct {
	sessionID, ownerID, groupID int64
}

func (a *admission) getScope() budgetScope {
	return budgetScope{sessionID: a.SessionID, ownerID: a.Grant.GetOwner().ID, groupID: a.Grant.GetProject().Group.ID}
}

// monthlyKey identifies a row of monthly_spending. ownerID is 0 for the whole group.
type monthlyKey struct{ groupID, ownerID int64 }

// totals holds an amount for each session, and for each user and group in the current month.
type totals struct {
	bySession map[int64]access.Microusd
	monthly   map[monthlyKey]access.Microusd
}

func newTotals() totals {
	return totals{bySession: map[int64]access.Microusd{}, monthly: map[monthlyKey]access.Microusd{}}
}

func (t totals) addCost(scope budgetScope, cost access.Microusd) {
	t.bySession[scope.sessionID] += cost
	t.monthly[monthlyKey{scope.groupID, scope.ownerID}] += cost
	t.monthly[monthlyKey{groupID: scope.groupID}] += cost
}

func (t totals) getSpending(scope budgetScope) access.Spending {
	return access.Spending{
		Session: t.bySession[scope.sessionID],
		User:    t.monthly[monthlyKey{scope.groupID, scope.ownerID}],
		Group:   t.monthly[monthlyKey{groupID: scope.groupID}],
	}
}

// balances is what the admissions of one batch are decided on.
type balances struct {
	spent, spentAndReserved totals
	// refusalsBySession holds the stored budget_refusal of each session.
	refusalsBySession map[int64]string
}

// decideAdmission returns nil and adds the worst case of request to b if it is admitted. Otherwise it returns
// BUDGET_EXCEEDED or errBudgetReserved.
func (b *balances) decideAdmission(request *admission) error {
	scope := request.getScope()
	if refusal := request.Grant.CheckBudgets(b.spent.getSpending(scope)); refusal != nil {
		return refusal
	}
	if request.Grant.CheckBudgets(b.spentAndReserved.getSpending(scope)) != nil {
		return errBudgetReserved
	}
	b.spentAndReserved.addCost(scope, request.WorstCase.Cost)
	return nil
}

// executeOperations executes one batch in one transaction. Settlements come first, because they free reserved amounts.
func (l *Ledger) executeOperations(
	ctx context.Context,
	operations []operation,
	results []postgres.BatchResult[struct{}],
) {
	var admissions []*admission
	var settlements []*settlement
	for _, operation := range operations {
		if operation.admission != nil {
			admissions = append(admissions, operation.admission)
		} else {
			settlements = append(settlements, operation.settlement)
		}
	}
	var decisions map[*admission]error
	err := l.transact(ctx, func(ctx context.Context, queries *store.Queries) (err error) {
		if err := settleReservations(ctx, queries, settlements); err != nil {
			return err
		}
		decisions, err = l.admitRequests(ctx, queries, admissions)
		return err
	})
	for index, operation := range operations {
		if results[index].Err = err; err == nil {
			results[index].Err = decisions[operation.admission]
		}
	}
}

// admitRequests decides admissions in order, stores the outcomes, and returns the result of each decideAdmission.
func (l *Ledger) admitRequests(
	ctx context.Context, queries *store.Queries, admissions []*admission,
) (map[*admission]error, error) {
	decisions := make(map[*admission]error, len(admissions))
	if len(admissions) == 0 {
		return decisions, nil
	}
	current, err := readBalances(ctx, queries, admissions)
	if err != nil {
		return nil, err
	}
	var admitted []*admission
	for _, request := range admissions {
		decision := current.decideAdmission(request)
		decisions[request] = decision
		if decision == nil {
			admitted = append(admitted, request)
		}
		if err := current.storeRefusal(ctx, queries, request.SessionID, decision); err != nil {
			return nil, err
		}
	}
	return decisions, insertReservations(ctx, queries, admitted, l.config.LeaseDuration)
}
