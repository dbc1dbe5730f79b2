package sandbox

import (
	"errors"
	"os"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// supervisorThreadReserve is how far the limit of processes is raised for the supervisor. Its threads count toward the
// limit of the job, and the Go runtime aborts if it cannot create one.
const supervisorThreadReserve = 32

// restrictDescendants prepares the calling thread to start the command of request. The caller must call onLaunched
// after it has started the command.
func restrictDescendants(request launchRequest) (onLaunched func(), err error) {
	err = errors.Join(
		// Orphans become children of the supervisor, so a daemon cannot escape from it.
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		// A job with the same UID cannot trace the supervisor or open its file descriptors.
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
	)
	if request.Credential != nil {
		// UIDs are reused, so a setuid program that an earlier job created would give access to a later job.
		err = errors.Join(err, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	}
	// An empty session keyring replaces that of the worker. Containers forbid this call, and all other uses of keyrings.
	_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	if err != nil || request.MaxProcesses == 0 {
		return func() {}, err
	}
	return limitProcesses(request.MaxProcesses)
}

// limitProcesses sets the limit of processes to at most maxProcesses. addReserve raises it for the supervisor alone.
// Linux counts the processes in each user namespace separately, so jobs with the same UID do not share the limit.
func limitProcesses(maxProcesses uint64) (addReserve func(), err error) {
	var inherited unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &inherited); err != nil {
		return nil, err
	}
	hardLimit := min(maxProcesses+supervisorThreadReserve, inherited.Max)
	addReserve = func() { _ = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: hardLimit, Max: hardLimit}) }
	return addReserve, unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: min(maxProcesses, hardLimit), Max: hardLimit})
}

// signalDescendants sends signal to every descendant of this process, and to no other process.
func signalDescendants(_ int, signal syscall.Signal) {
	supervisorPID := os.Getpid()
	if supervisorPID == 1 {
		_ = syscall.Kill(-1, signal) // The PID namespace contains only the job.
		return
	}
	childrenByParent := map[int][]int{}
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil {
			childrenByParent[stat.PPID] = append(childrenByParent[stat.PPID], process.PID)
		}
	}
	for queue := []int{supervisorPID}; len(queue) > 0; queue = queue[1:] {
		parentPID := queue[0]
		for _, pid := range childrenByParent[parentPID] {
			signalChild(pid, parentPID, signal)
		}
		queue = append(queue, childrenByParent[parentPID]...)
		delete(childrenByParent, parentPID)
	}
}

// signalChild sends signal to pid if it is still a child of parentPID or of this process. The handle refers to one
// process, so the signal cannot reach another one that reuses pid after the check.
func signalChild(pid, parentPID int, signal syscall.Signal) {
	handle, err := os.FindProcess(pid)
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	process, err := procfs.NewProc(pid)
	if err != nil {
		return
	}
	if stat, err := process.Stat(); err == nil && (stat.PPID == parentPID || stat.PPID == os.Getpid()) {
		_ = handle.Signal(signal)
	}
}
