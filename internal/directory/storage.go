package directory

import (
	"context"
	"encoding/json" // v2 would encode a nil access.IDAllowlist as [], which changes "everyone" to "nobody"
	"fmt"
	"strconv"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres/store"
)

// The values of directory_entries.kind.
const (
	kindAccount       = "account"
	kindService       = "service"
	kindModelProvider = "model_provider"
	kindFlow          = "flow"
	kindGroup         = "group"
	kindProject       = "project"
)

// ReadEntries reads the whole directory.
func ReadEntries(ctx context.Context, queries *store.Queries) (*Entries, error) {
	rows, err := queries.ListDirectoryEntries(ctx)
	if err != nil {
		return nil, err
	}
	entries := NewEntries()
	for i, row := range rows {
		rows[i] = store.DirectoryEntry{} // frees the JSON, so that the directory is not in memory twice
		if err := entries.decodeRow(row); err != nil {
			return nil, fmt.Errorf("read the stored %s %s: %w", row.Kind, row.Key, err)
		}
	}
	compactAccounts(entries.Accounts)
	return entries, nil
}

// decodeRow adds the entry in row to e.
func (e *Entries) decodeRow(row store.DirectoryEntry) error {
	switch row.Kind {
	case kindService:
		return decodeEntry(e.Services, row.Key, row.Definition)
	case kindModelProvider:
		return decodeEntry(e.ModelProviders, row.Key, row.Definition)
	}
	id, err := strconv.ParseInt(row.Key, 10, 64)
	if err != nil {
		return err
	}
	switch row.Kind {
	case kindAccount:
		return decodeEntry(e.Accounts, id, row.Definition)
	case kindFlow:
		return decodeEntry(e.Flows, id, row.Definition)
	case kindGroup:
		return decodeEntry(e.Groups, id, row.Definition)
	case kindProject:
		return decodeEntry(e.Projects, id, row.Definition)
	}
	return fmt.Errorf("unknown kind %q", row.Kind)
}

func decodeEntry[Key comparable, Entry any](entries map[Key]*Entry, key Key, definition []byte) error {
	entries[key] = new(Entry)
	return json.Unmarshal(definition, entries[key])
}

func encodeEntry[Entry any](entry *Entry) []byte {
	definition, _ := json.Marshal(entry) // cannot fail: an entry has only strings, numbers, slices and maps
	return definition
}

// compactAccounts moves all accounts into one array, and their strings into one string. The garbage collector then
// marks two objects, where it would mark four for each account.
func compactAccounts(accounts map[int64]*access.Account) {
	totalBytes := 0
	for _, account := range accounts {
		totalBytes += len(account.Username) + len(account.Name) + len(account.Email)
	}
	var buffer strings.Builder
	buffer.Grow(totalBytes)
	compacted := make([]access.Account, 0, len(accounts))
	for id, account := range accounts {
		for _, field := range []*string{&account.Username, &account.Name, &account.Email} {
			offset := buffer.Len()
			buffer.WriteString(*field)
			*field = buffer.String()[offset:]
		}
		compacted = append(compacted, *account)
		accounts[id] = &compacted[len(compacted)-1]
	}
}
