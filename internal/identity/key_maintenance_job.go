package identity

import (
	"context"
	"time"

	"github.com/riverqueue/river"
)

// KeyMaintenanceInterval is the period of the job KeyMaintenanceArgs.
const KeyMaintenanceInterval = time.Hour

// KeyMaintenanceArgs is the periodic River job that rotates and retires signing keys.
type KeyMaintenanceArgs struct{}

// Kind returns the job's name in the table river_job.
func (KeyMaintenanceArgs) Kind() string { return "maintain_keys" }

// KeyMaintenanceWorker executes KeyMaintenanceArgs.
type KeyMaintenanceWorker struct {
	river.WorkerDefaults[KeyMaintenanceArgs]
	Keys *KeyManager
}

// Work calls MaintainKeys.
func (w *KeyMaintenanceWorker) Work(ctx context.Context, _ *river.Job[KeyMaintenanceArgs]) error {
	return w.Keys.MaintainKeys(ctx)
}
