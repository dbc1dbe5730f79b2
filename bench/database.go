package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
)

// database identifies a database of the environment's Postgres. It holds no connection, because Postgres cannot copy a
// database that has one.
type database struct {
	name string
	url  string
}

// emptyDatabase is the empty template database of Postgres.
var emptyDatabase = database{name: "template0"}

// getAdminDatabase returns the database in which server-wide statements are run.
func (e *environment) getAdminDatabase() database {
	return database{name: "postgres", url: e.postgres.URL}
}

// copyDatabase creates a copy of source that exists as long as the environment.
func (e *environment) copyDatabase(ctx context.Context, source database) (database, error) {
	e.databaseCount++
	name := fmt.Sprint("bench", e.databaseCount)
	// The file_copy strategy ends with a checkpoint, so no pending writes slow down the measurement.
	statement := fmt.Sprintf("CREATE DATABASE %s TEMPLATE %s STRATEGY file_copy", name, source.name)
	if err := e.getAdminDatabase().execSQL(ctx, statement); err != nil {
		return database{}, fmt.Errorf("copy database %s: %w", source.name, err)
	}
	return database{name: name, url: strings.Replace(e.postgres.URL, "/postgres?", "/"+name+"?", 1)}, nil
}

// copyDatabase creates a copy of source that is dropped when the run ends.
func (r *benchmarkRun) copyDatabase(ctx context.Context, source database) (database, error) {
	db, err := r.env.copyDatabase(ctx, source)
	if err != nil {
		return database{}, err
	}
	r.addCleanup(func() {
		// If this fails, the database is deleted with the work directory.
		_ = r.env.getAdminDatabase().execSQL(context.WithoutCancel(ctx), "DROP DATABASE "+db.name+" WITH (FORCE)")
	})
	return db, nil
}

// execSQL runs statement with args on a new connection.
func (db database) execSQL(ctx context.Context, statement string, args ...any) error {
	conn, err := pgx.Connect(ctx, db.url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement, args...)
	return err
}

// queryValue runs query on a new connection, and returns the only column of its first row.
func (db database) queryValue[T any](ctx context.Context, query string) (T, error) {
	var value T
	conn, err := pgx.Connect(ctx, db.url)
	if err != nil {
		return value, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, query).Scan(&value)
	return value, err
}

// verifyRowCount returns an error unless fromClause, a table name with an optional WHERE clause, selects expectedCount
// rows.
func (db database) verifyRowCount(ctx context.Context, fromClause string, expectedCount int) error {
	actualCount, err := db.queryValue[int](ctx, "SELECT count(*) FROM "+fromClause)
	if err != nil {
		return err
	}
	if actualCount != expectedCount {
		return fmt.Errorf("expected %d rows in %s, got %d", expectedCount, fromClause, actualCount)
	}
	return nil
}

// countStatements returns the number of statements that Postgres runs during fn, including those of the broker's
// background jobs. It reads the Postgres log, because the statistics views count only transactions. Logging is slow, so
// fn must not be timed.
func (e *environment) countStatements(ctx context.Context, fn func() error) (int, error) {
	if err := e.setStatementLogging(ctx, "all"); err != nil {
		return 0, err
	}
	countBefore, beforeErr := e.countLoggedStatements()
	fnErr := fn()
	countAfter, afterErr := e.countLoggedStatements()
	return countAfter - countBefore, errors.Join(fnErr, beforeErr, afterErr, e.setStatementLogging(ctx, "none"))
}

// setStatementLogging sets the Postgres parameter log_statement to level.
func (e *environment) setStatementLogging(ctx context.Context, level string) error {
	admin := e.getAdminDatabase()
	if err := admin.execSQL(ctx, "ALTER SYSTEM SET log_statement = '"+level+"'"); err != nil {
		return err
	}
	return admin.execSQL(ctx, "SELECT pg_reload_conf()")
}

// countLoggedStatements returns the number of statements in the Postgres log, in the extended and the simple protocol.
func (e *environment) countLoggedStatements() (int, error) {
	content, err := os.ReadFile(filepath.Join(e.workDirectory, "postgres.log"))
	if err != nil {
		return 0, err
	}
	return bytes.Count(content, []byte("LOG:  execute ")) + bytes.Count(content, []byte("LOG:  statement: ")), nil
}
