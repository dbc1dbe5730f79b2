// Package sandbox runs the command of a job apart from the worker and from other jobs, and removes every process and
// file of the job when it or the worker ends.
//
// Each job has a supervisor: a copy of this program that starts the command and outlives all of its descendants. With
// IsolationSandbox, the supervisor is process 1 in the namespaces that bubblewrap creates.
package sandbox

// Isolation is how jobs are separated from the worker and from each other.
type Isolation string

// The kinds of isolation.
const (
	// IsolationSandbox gives each job its own user, mount, PID, IPC and network namespaces.
	IsolationSandbox Isolation = "sandbox"
	// IsolationUser runs each job under a separate UID, which requires root.
	IsolationUser Isolation = "user"
	// IsolationNone runs jobs as the user of the worker.
	IsolationNone Isolation = "none"
)

// Config configures a Workspace.
type Config struct {
	Isolation Isolation
	// MaxConcurrentJobs must be from 1 to MaxJobs.
	MaxConcurrentJobs int
	// PrivateFiles are paths that no job may be able to read. NewWorkspace fails if a job can read one.
	PrivateFiles []string

	// The remaining fields apply only to IsolationSandbox.

	// Mounts are absolute paths of directories that jobs can read.
	Mounts []string
	// MaxProcesses limits the processes and threads of a job.
	MaxProcesses uint64
	// MaxTempBytes limits the size of /tmp, and that of /dev/shm.
	MaxTempBytes uint64
}
