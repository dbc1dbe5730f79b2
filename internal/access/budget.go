package access

import (
	brokererrors "example.com/broker/internal/errors"
)

// Spending holds an amount for each scope that has a budget.
type Spending struct {
	Session Microusd
	// User and Group are those of one top-level group in the current calendar month.
	User, Group Microusd
}

// GetBudget returns what one session of v may spend.
func (v *Version) GetBudget() Microusd {
	if v.Budget == nil {
		return DefaultSessionBudget
	}
	return *v.Budget
}

// HasMonthlyBudget reports whether the group limits its own or each user's spending.
func (s *GroupSettings) HasMonthlyBudget() bool {
	return s.MonthlyBudget != nil || s.UserMonthlyBudget != nil
}

// CheckBudgets returns BUDGET_EXCEEDED if spending has reached a budget that applies to the session of g.
func (g *Grant) CheckBudgets(spending Spending) *brokererrors.Refusal {
	if refusal := checkMonthlyBudgets(g.project.Group, g.owner, spending); refusal != nil {
		return refusal
	}
	if spending.Session >= g.version.GetBudget() {
		return brokererrors.NewSessionBudgetExceeded(newFlowLocation(g.project, g.flow), g.version.GetBudget().FormatUSD())
	}
	return nil
}

// checkMonthlyBudgets returns BUDGET_EXCEEDED if spending has reached the budget of group, or that of user in it. user
// may be nil.
func checkMonthlyBudgets(group *TopGroup, user *Account, spending Spending) *brokererrors.Refusal {
	if budget := group.MonthlyBudget; budget != nil && spending.Group >= *budget {
		return brokererrors.NewGroupBudgetExceeded(group.Path, budget.FormatUSD())
	}
	if budget := group.UserMonthlyBudget; budget != nil && user != nil && spending.User >= *budget {
		return brokererrors.NewUserBudgetExceeded(group.Path, user.Username, budget.FormatUSD())
	}
	return nil
}

// checkBudgetsRemain is the start condition for the monthly budgets. A flow without a model provider spends nothing.
func checkBudgetsRemain(c *flowContext) *brokererrors.Refusal {
	if version := c.Flow.FindVersion(c.Consumer.Version); version == nil || version.ModelProvider == "" {
		return nil
	}
	return checkMonthlyBudgets(c.project.Group, c.user, c.spending)
}
