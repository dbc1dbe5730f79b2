package directory

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/jackc/pgx/v5"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres/store"
)

// LockUser reports whether userID is a stored user, and prevents its removal until the transaction of queries ends.
func LockUser(ctx context.Context, queries *store.Queries, userID int64) (exists bool, err error) {
	account, found, err := lockEntry[access.Account](ctx, queries, kindAccount, strconv.FormatInt(userID, 10))
	return found && !account.IsServiceAccount, err
}

// LockService reports whether name is a stored service, and prevents its removal until the transaction of queries ends.
func LockService(ctx context.Context, queries *store.Queries, name string) (exists bool, err error) {
	_, found, err := lockEntry[access.Service](ctx, queries, kindService, name)
	return found, err
}

func lockEntry[Entry any](
	ctx context.Context, queries *store.Queries, kind, key string,
) (entry Entry, found bool, err error) {
	definition, err := queries.LockDirectoryEntry(ctx, kind, key)
	if errors.Is(err, pgx.ErrNoRows) {
		return entry, false, nil
	}
	if err == nil {
		err = json.Unmarshal(definition, &entry)
	}
	return entry, err == nil, err
}
