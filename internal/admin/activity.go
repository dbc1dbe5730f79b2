package admin

import (
	"context"
	"maps"
	"sync"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

const (
	activityHours = 24
	// commitGracePeriod exceeds the time between a start's timestamp and its commit.
	commitGracePeriod = time.Minute
)

// ActivityTracker counts starts and refusals per hour. The starts come from the database and cover all replicas. A
// refusal writes no row, so the refusals are only those of this replica.
type ActivityTracker struct {
	db        *postgres.DB
	startTime time.Time

	mu sync.Mutex
	// buckets is a ring buffer that is indexed by the hour modulo activityHours.
	buckets [activityHours]HourlyActivity
	// finalBefore is the time before which the start counts can no longer change, and are not queried again.
	finalBefore time.Time
}

// HourlyActivity holds the counts of the hour that begins at From.
type HourlyActivity struct {
	From          time.Time
	StartCount    int64
	RefusalCounts map[brokerv1.Reason]int64
}

// ActivityOverview holds the activity of the last 24 hours, and the active halts.
type ActivityOverview struct {
	// Hours is ordered oldest first.
	Hours []HourlyActivity
	// RefusalsSince is the time at which this replica began to count refusals.
	RefusalsSince time.Time
	Halts         []directory.Halt
}

// NewActivityTracker returns a tracker that reads the start counts from db.
func NewActivityTracker(db *postgres.DB) *ActivityTracker {
	return &ActivityTracker{db: db, startTime: time.Now()}
}

// CountRefusal adds one refusal with reason to the current hour.
func (t *ActivityTracker) CountRefusal(reason brokerv1.Reason) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.getBucketLocked(time.Now()).RefusalCounts[reason]++
}

// GetOverview returns the activity of the last 24 hours. caller must be allowed to read the audit trail.
func (t *ActivityTracker) GetOverview(ctx context.Context, caller *identity.Caller) (ActivityOverview, error) {
	if err := caller.Authorize(access.ActionAudit); err != nil {
		return ActivityOverview{}, err
	}
	now := time.Now()
	firstHour := now.Truncate(time.Hour).Add(-(activityHours - 1) * time.Hour)
	t.mu.Lock()
	since := t.finalBefore
	t.mu.Unlock()
	if since.Before(firstHour) {
		since = firstHour
	}
	countStarts := func(ctx context.Context, queries *store.Queries) ([]store.CountStartsByHourRow, error) {
		return queries.CountStartsByHour(ctx, since)
	}
	rows, err := t.db.ReadWithCustomPlan(ctx, countStarts)
	if err != nil {
		return ActivityOverview{}, err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, row := range rows {
		bucket := t.getBucketLocked(row.Hour)
		bucket.StartCount = max(bucket.StartCount, row.Starts) // a concurrent request may have stored a newer count
	}
	t.finalBefore = now.Add(-commitGracePeriod).Truncate(time.Hour)
	overview := ActivityOverview{RefusalsSince: t.startTime, Halts: caller.View.Halts}
	for offset := range time.Duration(activityHours) {
		hour := *t.getBucketLocked(firstHour.Add(offset * time.Hour))
		hour.RefusalCounts = maps.Clone(hour.RefusalCounts)
		overview.Hours = append(overview.Hours, hour)
	}
	return overview, nil
}

// getBucketLocked returns the bucket of the hour that contains at, and resets it if it holds an earlier day. If a later
// day has replaced that hour, it returns a detached, empty bucket. The caller must hold t.mu.
func (t *ActivityTracker) getBucketLocked(at time.Time) *HourlyActivity {
	from := at.Truncate(time.Hour)
	bucket := &t.buckets[from.Unix()/3600%activityHours]
	if bucket.From.After(from) {
		bucket = &HourlyActivity{}
	}
	if bucket.From.Before(from) {
		*bucket = HourlyActivity{From: from, RefusalCounts: map[brokerv1.Reason]int64{}}
	}
	return bucket
}
