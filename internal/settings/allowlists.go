package settings

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

const (
	// maxAllowlistLength bounds a list that is set, and the seats that are listed by name.
	maxAllowlistLength = 1000
	// maxUsernameLookups bounds the lookups for the seats of one listing, because GitLab has a low limit for them.
	maxUsernameLookups = 20
	// idPrefix marks a user in a list that is given by ID, as in "#101".
	idPrefix = "#"
)

// usernamesByID holds usernames that were looked up for one request.
type usernamesByID map[int64]string

// canSeeSeats reports whether the caller may see which users have the seats of the target's top-level group.
func (s scope) canSeeSeats() bool {
	return s.caller.HasPermission(access.PermissionAdmin) || (len(s.chain) == 1 && s.level >= access.Owner)
}

// loadSeatUsernames returns the names of the first maxUsernameLookups users with a seat, if the caller may see them.
func (s scope) loadSeatUsernames(ctx context.Context) (usernamesByID, error) {
	names := usernamesByID{}
	if !s.canSeeSeats() {
		return names, nil
	}
	ids := s.getTopGroup().Seats
	for _, id := range ids[:min(len(ids), maxUsernameLookups)] {
		account, found, err := s.caller.View.FindAccount(ctx, id)
		if err != nil {
			return nil, err
		}
		if found {
			names[id] = account.Username
		}
	}
	return names, nil
}

// formatID returns the name of id, an element of the allowlist key, or else the ID itself.
func (s scope) formatID(key access.SettingKey, id int64, names usernamesByID) string {
	view := s.caller.View
	switch {
	case key != access.SettingSeats:
		if flow := view.GetFlow(id); flow != nil {
			return flow.Name
		}
	case names[id] != "":
		return names[id]
	case !view.UsesGitLab() && view.GetStoredAccount(id) != nil:
		return view.GetStoredAccount(id).Username
	}
	return idPrefix + strconv.FormatInt(id, 10)
}

// parseAllowlist converts value, a comma-separated list for key with optional brackets, to IDs. It adds the usernames
// that it resolves to names.
func (s scope) parseAllowlist(
	ctx context.Context, key access.SettingKey, value string, names usernamesByID,
) (access.IDAllowlist, error) {
	if value == "" || value == valueAll {
		return nil, brokererrors.NewInvalidField(
			string(key),
			"must be a list such as a,b, or [] for none; unset it for all",
		)
	}
	items := strings.Split(strings.TrimSuffix(strings.TrimPrefix(value, "["), "]"), ",")
	if len(items) > maxAllowlistLength {
		rule := fmt.Sprintf("has %d elements, and can have at most %d", len(items), maxAllowlistLength)
		return nil, brokererrors.NewInvalidField(string(key), rule)
	}
	ids := access.IDAllowlist{}
	for _, item := range items {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		id, err := s.resolveAllowlistItem(ctx, key, item, names)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// addToAllowlist returns ids, the value of key, with id. A nil list already allows every ID, and stays nil.
func addToAllowlist(key access.SettingKey, ids access.IDAllowlist, id int64) (access.IDAllowlist, error) {
	if ids.Allows(id) {
		return ids, nil
	}
	if len(ids) >= maxAllowlistLength {
		return nil, brokererrors.NewInvalidField(
			string(key),
			fmt.Sprintf("can have at most %d elements", maxAllowlistLength),
		)
	}
	return slices.Sorted(slices.Values(append(slices.Clone(ids), id))), nil
}

// resolveAllowlistItem returns the ID of item, which is a user or a foundational flow, depending on key.
func (s scope) resolveAllowlistItem(
	ctx context.Context, key access.SettingKey, item string, names usernamesByID,
) (int64, error) {
	if key == access.SettingFoundationalAllowlist {
		if flow := s.caller.View.FindFlow(item); flow != nil && flow.Foundational {
			return flow.ID, nil
		}
		return 0, brokererrors.NewInvalidField(string(key), fmt.Sprintf("has %.100q, which is no foundational flow", item))
	}
	// A listing shows some users by ID, and sending that list back must keep their seats.
	if idText, isID := strings.CutPrefix(item, idPrefix); isID {
		if id, err := strconv.ParseInt(idText, 10, 64); err == nil && slices.Contains(s.getTopGroup().Seats, id) {
			return id, nil
		}
		return 0, brokererrors.NewInvalidField(
			string(key),
			fmt.Sprintf("has %.100q, which has no seat; use a username", item),
		)
	}
	account, found, err := s.caller.View.FindAccountByName(ctx, item)
	if err != nil {
		return 0, err
	}
	if !found || account.IsServiceAccount {
		return 0, brokererrors.NewInvalidField(string(key), fmt.Sprintf("has %.100q, which is no user", item))
	}
	names[account.ID] = account.Username
	return account.ID, nil
}
