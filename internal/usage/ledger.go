// Package usage records what model requests cost, and enforces the budgets across replicas.
//
// A request is admitted while the amount that is spent plus the amount that is reserved is below each of its budgets.
// It then reserves its own worst case until its charge is known. So a budget is exceeded by at most one request,
// although the worst case of a request may be larger than the whole budget.
package usage

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
	"uuid"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/postgres"
)

const (
	// admissionPollInterval is how often a request that only reservations keep out is checked again.
	admissionPollInterval = 100 * time.Millisecond
	// admissionTimeout is how long it waits. Agents time out after 10 minutes.
	admissionTimeout = 5 * time.Minute
)

// errBudgetReserved is the result of an admission that may succeed when other requests have been settled.
var errBudgetReserved = errors.New("reservations hold the rest of a budget")

// Request describes a model request that is about to be sent.
type Request struct {
	SessionID int64
	Grant     *access.Grant
	Model     string
	// WorstCase is reserved, and is charged if the replica dies before it settles the request.
	WorstCase Charge
}

// Charge is what one model request costs.
type Charge struct {
	Tokens access.TokenCounts
	Cost   access.Microusd
	// IsEstimate reports that the provider did not state all of Tokens.
	IsEstimate bool
}

// ReservationID identifies an admitted request.
type ReservationID = uuid.UUID

// LedgerConfig holds the dependencies and the settings of a Ledger.
type LedgerConfig struct {
	DB *postgres.DB
	// LeaseDuration is how long a reservation lasts after its replica has stopped renewing it.
	LeaseDuration time.Duration
	Logger        *slog.Logger
}

// Ledger admits and settles the model requests of one replica.
type Ledger struct {
	config     LedgerConfig
	operations *postgres.Batcher[operation, struct{}]

	mutex sync.Mutex
	// openReservations holds the reservations that may exist in the database. The value is nil while the request is in
	// flight, and then its settlement until that has been committed.
	openReservations map[ReservationID]*settlement
}

// NewLedger returns a ledger that is usable until ctx is done. The caller must run Ledger.Run.
func NewLedger(ctx context.Context, config LedgerConfig) *Ledger {
	ledger := &Ledger{config: config, openReservations: map[ReservationID]*settlement{}}
	ledger.operations = postgres.NewBatcher(ctx, ledger.executeOperations)
	return ledger
}

// Reserve admits request, or returns BUDGET_EXCEEDED. If only the reservations of other requests keep it out, it waits
// for them. Unless it returns an error, the caller must call Settle or Release.
func (l *Ledger) Reserve(ctx context.Context, request Request) (ReservationID, error) {
	id := uuid.NewV7()
	l.setReservation(id, nil)
	deadline := time.Now().Add(admissionTimeout)
	for {
		// Without the result, it would be unknown whether the reservation exists.
		_, err := l.operations.Submit(context.WithoutCancel(ctx), operation{admission: &admission{id, request}})
		switch {
		case err == nil:
			return id, nil
		case errors.Is(err, errBudgetReserved):
			if err := waitForNextAdmission(ctx, deadline); err != nil {
				l.forgetReservation(id)
				return id, err
			}
		case brokererrors.IsDenial(err):
			l.forgetReservation(id)
			return id, err
		default:
			l.setReservation(id, &settlement{id: id}) // The commit may have succeeded, so Run releases the reservation.
			return id, brokererrors.NewUnavailable(brokererrors.DependencyDatabase, err)
		}
	}
}

func waitForNextAdmission(ctx context.Context, deadline time.Time) error {
	if time.Now().After(deadline) {
		return brokererrors.NewOverloaded()
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(admissionPollInterval):
		return nil
	}
}

// Settle replaces the reservation id with charge. If the database is unavailable, Run does that later.
func (l *Ledger) Settle(ctx context.Context, id ReservationID, charge Charge) {
	l.commitSettlement(ctx, &settlement{id: id, charge: &charge})
}

// Release is Settle for a request that the provider does not bill.
func (l *Ledger) Release(ctx context.Context, id ReservationID) {
	l.commitSettlement(ctx, &settlement{id: id})
}

func (l *Ledger) commitSettlement(ctx context.Context, settled *settlement) {
	if _, err := l.operations.Submit(context.WithoutCancel(ctx), operation{settlement: settled}); err != nil {
		l.setReservation(settled.id, settled)
		return
	}
	l.forgetReservation(settled.id)
}

func (l *Ledger) setReservation(id ReservationID, settled *settlement) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.openReservations[id] = settled
}

func (l *Ledger) forgetReservation(id ReservationID) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.openReservations, id)
}
