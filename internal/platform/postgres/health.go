package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
)

// HealthChecker pings the database on its own connection. Health probes are anonymous, so they must not use the request
// pool, and a saturated request pool must not fail them.
type HealthChecker struct {
	pings *Batcher[struct{}, struct{}]
	// Close closes the connection.
	Close func()
}

// NewHealthChecker returns a HealthChecker, which connects on its first Ping. The caller closes it.
func (db *DB) NewHealthChecker(ctx context.Context) (*HealthChecker, error) {
	config := db.Pool.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns, config.AfterConnect = 1, 0, 0, nil
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("configure the health check connection: %w", err)
	}
	lifetimeCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	pings := NewBatcher(lifetimeCtx, func(_ context.Context, _ []struct{}, results []BatchResult[struct{}]) {
		err := (&DB{Pool: pool}).Ping(lifetimeCtx)
		for i := range results {
			results[i].Err = err
		}
	})
	return &HealthChecker{pings: pings, Close: func() { cancel(); pool.Close() }}, nil
}

// Ping returns an error unless the database responds. Concurrent calls share one round trip.
func (c *HealthChecker) Ping(ctx context.Context) error {
	_, err := c.pings.Submit(ctx, struct{}{})
	return err
}
