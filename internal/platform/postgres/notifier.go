package postgres

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/broker/internal/platform/postgres/store"
)

const (
	notificationChannel = "broker"
	// maxTopicsPerPayload keeps a payload below the limit of 8,000 bytes in Postgres.
	maxTopicsPerPayload = 300
	// minSendInterval coalesces a burst of publications into one NOTIFY. The first of a burst is sent immediately.
	minSendInterval = 5 * time.Millisecond
	// listenerPingInterval is how long the listener waits for a notification before it checks its connection.
	listenerPingInterval = 30 * time.Second
	reconnectDelay       = time.Second
)

// Notifier signals the subscribers of a topic on every replica, using one LISTEN connection. A topic is a string of at
// most 20 bytes without white space.
//
// A notification has no data: it only tells a subscriber to read the database again. It is sent after the commit,
// because NOTIFY inside a transaction serializes all commits on one lock. A replica that crashes in between loses the
// notification, so every subscriber must also poll.
type Notifier struct {
	db     *DB
	logger *slog.Logger
	// senderID is the first word of each payload, by which a replica ignores its own notifications.
	senderID string

	mu           sync.Mutex
	subscribers  map[string]map[chan struct{}]bool
	unsentTopics map[string]bool
	sendSignal   chan struct{}
}

// NewNotifier returns a Notifier. It reaches other replicas only while Run is running.
func NewNotifier(db *DB, logger *slog.Logger) *Notifier {
	return &Notifier{
		db:           db,
		logger:       logger,
		senderID:     rand.Text(),
		subscribers:  map[string]map[chan struct{}]bool{},
		unsentTopics: map[string]bool{},
		sendSignal:   make(chan struct{}, 1),
	}
}

// Subscribe returns a channel that is signaled after one of topics is published. Subscribe before reading the database,
// so that no change is missed in between.
func (n *Notifier) Subscribe(topics ...string) (notifications <-chan struct{}, unsubscribe func()) {
	subscriber := make(chan struct{}, 1)
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, topic := range topics {
		if n.subscribers[topic] == nil {
			n.subscribers[topic] = map[chan struct{}]bool{}
		}
		n.subscribers[topic][subscriber] = true
	}
	return subscriber, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, topic := range topics {
			delete(n.subscribers[topic], subscriber)
			if len(n.subscribers[topic]) == 0 {
				delete(n.subscribers, topic)
			}
		}
	}
}

// Publish signals the local subscribers of topic, and queues it for the other replicas. It never blocks.
func (n *Notifier) Publish(topic string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.signalSubscribersLocked(topic)
	n.unsentTopics[topic] = true
	sendSignal(n.sendSignal)
}

// Run sends and receives notifications until ctx is done. It reconnects after a connection failure.
func (n *Notifier) Run(ctx context.Context) {
	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() { n.runSender(ctx) })
	for {
		err := n.runListener(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(reconnectDelay):
			n.logger.Warn("lost the LISTEN connection to the database; reconnecting", "cause", err)
		}
	}
}

// runSender sends the queued topics until ctx is done, and once more after that.
func (n *Notifier) runSender(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-n.sendSignal:
			n.sendQueuedTopics(ctx)
			time.Sleep(minSendInterval)
		case <-ctx.Done():
		}
	}
	n.sendQueuedTopics(ctx)
}

func (n *Notifier) sendQueuedTopics(ctx context.Context) {
	n.mu.Lock()
	topics := slices.Collect(maps.Keys(n.unsentTopics))
	clear(n.unsentTopics)
	n.mu.Unlock()
	for chunk := range slices.Chunk(topics, maxTopicsPerPayload) {
		payload := n.senderID + " " + strings.Join(chunk, " ")
		err := n.db.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
			return queries.SendNotification(ctx, notificationChannel, payload)
		})
		if err != nil {
			n.logger.Warn("failed to notify the other replicas of a change", "cause", err)
			return
		}
	}
}

// runListener opens a connection and receives notifications on it until it fails or ctx is done.
func (n *Notifier) runListener(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, n.db.Pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	if _, err := conn.Exec(ctx, "LISTEN "+notificationChannel); err != nil {
		return err
	}
	n.signalAllSubscribers() // notifications that were sent while there was no connection are lost
	for {
		if err := n.receiveNotification(ctx, conn); err != nil {
			return err
		}
	}
}

// receiveNotification waits for one notification on conn and signals its topics. If none arrives within
// listenerPingInterval, it pings conn.
func (n *Notifier) receiveNotification(ctx context.Context, conn *pgx.Conn) error {
	waitCtx, cancelWait := context.WithTimeout(ctx, listenerPingInterval)
	defer cancelWait()
	notification, err := conn.WaitForNotification(waitCtx)
	if err != nil && waitCtx.Err() != nil {
		pingCtx, cancelPing := context.WithTimeout(ctx, listenerPingInterval)
		defer cancelPing()
		return conn.Ping(pingCtx)
	}
	if err != nil {
		return err
	}
	senderID, topics, _ := strings.Cut(notification.Payload, " ")
	if senderID == n.senderID {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for topic := range strings.FieldsSeq(topics) {
		n.signalSubscribersLocked(topic)
	}
	return nil
}

func (n *Notifier) signalAllSubscribers() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for topic := range n.subscribers {
		n.signalSubscribersLocked(topic)
	}
}

// signalSubscribersLocked signals each subscriber of topic. The caller must hold n.mu.
func (n *Notifier) signalSubscribersLocked(topic string) {
	for subscriber := range n.subscribers[topic] {
		sendSignal(subscriber)
	}
}

// sendSignal sends to channel unless it already holds a signal.
func sendSignal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
