package postgres

import (
	"context"
	"fmt"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	schema "example.com/broker/db"
)

// migrationLockName is the advisory lock that serializes migrations. Replicas of different versions share it.
const migrationLockName = "broker migrate"

// migrationLockPollInterval is the interval between two attempts to acquire migrationLockName.
const migrationLockPollInterval = 100 * time.Millisecond

// migrate applies the broker's migrations and then River's. Replicas that start concurrently run it one at a time.
func (db *DB) migrate(ctx context.Context) error {
	// This pool has no idle timeout, because one connection holds the lock while the two migrators use the others.
	pool, err := db.newAuxiliaryPool(ctx, nil)
	if err != nil {
		return err
	}
	defer pool.Close()
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(lockTx pgx.Tx) error {
		if err := acquireMigrationLock(ctx, lockTx); err != nil {
			return err
		}
		if err := applyBrokerMigrations(ctx, pool); err != nil {
			return err
		}
		riverMigrator, err := rivermigrate.New(riverpgxv5.New(pool), nil)
		if err != nil {
			return err
		}
		_, err = riverMigrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		return err
	})
}

// acquireMigrationLock polls until tx holds migrationLockName. CREATE INDEX CONCURRENTLY waits for every older
// snapshot, so neither a waiting replica nor tx may keep one. A blocked statement would, and so would an open portal of
// the extended protocol.
func acquireMigrationLock(ctx context.Context, tx pgx.Tx) error {
	const lockSQL = "SELECT pg_try_advisory_xact_lock(hashtext($1))"
	for {
		var isAcquired bool
		err := tx.QueryRow(ctx, lockSQL, pgx.QueryExecModeSimpleProtocol, migrationLockName).Scan(&isAcquired)
		if err != nil || isAcquired {
			return err
		}
		time.Sleep(migrationLockPollInterval) // the next query fails if ctx is done
	}
}

// applyBrokerMigrations applies the pending files of db/migrations. It fails if the schema is newer than this binary.
func applyBrokerMigrations(ctx context.Context, pool *pgxpool.Pool) error {
	files, err := fs.Sub(schema.Migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files)
	if err != nil {
		return err
	}
	defer provider.Close()
	storedVersion, latestVersion, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if storedVersion > latestVersion {
		return fmt.Errorf("the database has schema version %d, and this broker knows only up to %d: run a newer broker",
			storedVersion, latestVersion)
	}
	_, err = provider.Up(ctx)
	return err
}
