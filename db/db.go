// Package db holds all of the broker's SQL. sqlc turns queries/ into the package internal/platform/postgres/store.
package db

import "embed"

// Migrations holds the schema, as goose files under migrations/. A released migration is never edited.
//
//go:embed migrations/*.sql
var Migrations embed.FS
