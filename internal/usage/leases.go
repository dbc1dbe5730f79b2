package usage

import (
	"context"
	"time"

	"example.com/broker/internal/platform/postgres/store"
)

// renewalsPerLease is how often a replica renews its reservations within LedgerConfig.LeaseDuration.
const renewalsPerLease = 4

// Run maintains the reservations until ctx is done: it renews those of this replica, repeats the settlements that have
// failed, and charges the reservations of dead replicas. It is not a River job, because each replica must run it for
// the requests in its own memory.
func (l *Ledger) Run(ctx context.Context) {
	ticker := time.NewTicker(l.config.LeaseDuration / renewalsPerLease)
	defer ticker.Stop()
	successCount := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// After an outage of the database, the other replicas get a whole lease to renew their reservations.
		if err := l.maintainReservations(ctx, successCount >= renewalsPerLease); err != nil {
			l.config.Logger.Warn("failed to renew the reservations of model requests", "cause", err)
			successCount = 0
		} else {
			successCount++
		}
	}
}

// maintainReservations renews or settles each open reservation of this replica. If chargeExpired is set, it also
// settles the expired reservations of all replicas.
func (l *Ledger) maintainReservations(ctx context.Context, chargeExpired bool) error {
	inFlightIDs, settlements := l.listOpenReservations()
	err := l.transact(ctx, func(ctx context.Context, queries *store.Queries) error {
		if err := renewReservations(ctx, queries, inFlightIDs, l.config.LeaseDuration); err != nil {
			return err
		}
		if err := settleReservations(ctx, queries, settlements); err != nil || !chargeExpired {
			return err
		}
		return settleExpiredReservations(ctx, queries)
	})
	if err != nil {
		return err
	}
	for _, settled := range settlements {
		l.forgetReservation(settled.id)
	}
	return nil
}

func (l *Ledger) listOpenReservations() (inFlightIDs []ReservationID, settlements []*settlement) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for id, settled := range l.openReservations {
		if settled == nil {
			inFlightIDs = append(inFlightIDs, id)
		} else {
			settlements = append(settlements, settled)
		}
	}
	return inFlightIDs, settlements
}
