package directory

import (
	"context"
	"strconv"
	"strings"
)

// ResolveUserID returns the ID of the user that reference names by username, or by ID as in "#2". A number without "#"
// is an ID unless it is a username. An ID need not be in the directory, so that it also selects a removed user.
func (v *View) ResolveUserID(ctx context.Context, reference string) (userID int64, found bool, err error) {
	digits, hasIDPrefix := strings.CutPrefix(reference, "#")
	if !hasIDPrefix {
		account, found, err := v.FindAccountByName(ctx, reference)
		if err != nil {
			return 0, false, err
		}
		if found {
			return account.ID, !account.IsServiceAccount, nil
		}
	}
	userID, parseErr := strconv.ParseInt(digits, 10, 64)
	return userID, parseErr == nil && userID > 0, nil
}
