package postgres_test

import (
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/platform/postgres"
)

func waitForSignal(t *testing.T, signals <-chan struct{}) {
	t.Helper()
	select {
	case <-signals:
	case <-time.After(time.Minute):
		t.Fatal("no notification arrived within a minute")
	}
}

// startNotifier runs a Notifier until the test ends, and returns a subscription to topic once it is listening.
func startNotifier(t *testing.T, db *postgres.DB, topic string) (*postgres.Notifier, <-chan struct{}) {
	t.Helper()
	notifier := postgres.NewNotifier(db, slog.New(slog.DiscardHandler))
	signals, _ := notifier.Subscribe(topic)
	var runner sync.WaitGroup
	runner.Go(func() { notifier.Run(t.Context()) })
	t.Cleanup(runner.Wait)
	waitForSignal(t, signals) // each new connection signals every subscriber
	return notifier, signals
}

func TestNotifier_CoalescesSignalsForSubscribersOfTopic(t *testing.T) {
	t.Parallel()
	notifier := postgres.NewNotifier(nil, slog.New(slog.DiscardHandler))
	subscribed, _ := notifier.Subscribe("1")
	otherTopic, _ := notifier.Subscribe("2")
	unsubscribed, unsubscribe := notifier.Subscribe("1")
	unsubscribe()

	notifier.Publish("1")
	notifier.Publish("1")

	assert.Len(t, subscribed, 1)
	assert.Empty(t, otherTopic)
	assert.Empty(t, unsubscribed)
}

func TestNotifier_SignalsOtherReplica(t *testing.T) {
	t.Parallel()
	db := openDB(t, postgresServer.NewDatabase(t))
	publisher, _ := startNotifier(t, db, "1")
	receiver, signals := startNotifier(t, db, "1")
	otherTopic, _ := receiver.Subscribe("2")

	publisher.Publish("1")

	waitForSignal(t, signals)
	assert.Empty(t, otherTopic)
}

func TestNotifier_SignalsSubscribersAfterReconnect(t *testing.T) {
	t.Parallel()
	db := openDB(t, postgresServer.NewDatabase(t))
	_, signals := startNotifier(t, db, "1")

	execSQL(t, db, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND query LIKE 'LISTEN%'`)

	waitForSignal(t, signals)
}
