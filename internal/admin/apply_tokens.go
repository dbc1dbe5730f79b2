package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres/store"
)

// evaluateTokens counts in result the live tokens of its changed and removed entries. It adds a hazard for each user
// whose tokens would authenticate what is probably another person.
func (p *applyPlan) evaluateTokens(ctx context.Context, queries *store.Queries, result *ApplyResult) error {
	labels := slices.Concat(result.Changes.Changed, result.Changes.Removed)
	labels = slices.DeleteFunc(labels, func(label directory.EntryLabel) bool {
		return !label.IsAccount() && label.Kind != directory.KindService
	})
	counts, err := countLiveTokens(ctx, queries, labels)
	if err != nil {
		return err
	}
	result.LiveTokenCounts = counts
	var hazards []string
	for _, label := range labels {
		oldAccount, newAccount := p.before.Accounts[label.ID], p.after.Accounts[label.ID]
		switch {
		case counts[label] == 0:
		case label.Kind == directory.KindService:
			if p.after.Services[label.Name] == nil {
				result.RevokedTokenCount += counts[label]
			}
		case !isUser(newAccount):
			result.RevokedTokenCount += counts[label]
		case !strings.EqualFold(oldAccount.Username, newAccount.Username) &&
			!strings.EqualFold(oldAccount.Email, newAccount.Email):
			hazards = append(hazards, fmt.Sprintf(
				"the user id %d gets both another username and another email, so the live tokens of %s (%d) would "+
					"authenticate %s. Give a new person an unused id, or run `broker token revoke --user %[2]s` first.",
				label.ID, oldAccount.Username, counts[label], newAccount.Username))
		}
	}
	result.addHazards(hazards)
	return nil
}

// addHazards adds the first maxReportedHazards of hazards to r, and the number of the others.
func (r *ApplyResult) addHazards(hazards []string) {
	r.Hazards = append(r.Hazards, hazards[:min(len(hazards), maxReportedHazards)]...)
	if omittedCount := len(hazards) - maxReportedHazards; omittedCount > 0 {
		r.Hazards = append(r.Hazards, fmt.Sprintf("and %d more", omittedCount))
	}
}

// countLiveTokens returns the number of live tokens of each of labels that has any. labels are accounts and services.
func countLiveTokens(
	ctx context.Context, queries *store.Queries, labels []directory.EntryLabel,
) (map[directory.EntryLabel]int64, error) {
	var userIDs []int64
	var serviceNames []string
	labelsByUserID := map[int64]directory.EntryLabel{}
	for _, label := range labels {
		if label.IsAccount() {
			userIDs, labelsByUserID[label.ID] = append(userIDs, label.ID), label
		} else {
			serviceNames = append(serviceNames, label.Name)
		}
	}
	rows, err := queries.CountLiveTokensByOwner(ctx, userIDs, serviceNames)
	counts := map[directory.EntryLabel]int64{}
	for _, row := range rows {
		label := directory.EntryLabel{Kind: directory.KindService, Name: row.Service}
		if row.UserID != 0 {
			label = labelsByUserID[row.UserID]
		}
		counts[label] = row.TokenCount
	}
	return counts, err
}

func isUser(account *access.Account) bool { return account != nil && !account.IsServiceAccount }

// findRemovedTokenOwners selects the tokens of the users and services that are in before and not in after. Unless they
// are revoked, those tokens would authenticate a later entry with the same ID or name.
func findRemovedTokenOwners(before, after *directory.Entries) identity.TokenSelector {
	var selector identity.TokenSelector
	for id, account := range before.Accounts {
		if isUser(account) && !isUser(after.Accounts[id]) {
			selector.UserIDs = append(selector.UserIDs, id)
		}
	}
	for name := range before.Services {
		if after.Services[name] == nil {
			selector.Services = append(selector.Services, name)
		}
	}
	return selector
}
