package sandbox

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// The range of UIDs for jobs. No distribution allocates it: it is above regular users, and below the dynamic users of
// systemd.
const (
	firstJobUID = 60800
	lastJobUID  = 61183
)

// MaxJobs is the maximum number of concurrent jobs that one machine can isolate from each other.
const MaxJobs = lastJobUID - firstJobUID + 1

// lockDirectory contains one lock file per UID. All workers on a machine share it, including other versions.
const lockDirectory = "/var/run/broker-worker"

// jobUsername is the name of a job's user in a sandbox. It is also the prefix of the accounts and groups that an
// operator may create in the range of UIDs, so that jobs outside a sandbox have a passwd entry.
const jobUsername = "broker-job"

// slot is the capacity to run one job at a time. In the zero value, jobs run as the user of the worker.
type slot struct {
	// credential has the dedicated UID and GID of the slot, or is nil.
	credential *syscall.Credential
	// lockFile reserves the UID while it is open.
	lockFile *os.File
}

// reserveUID assigns to s a UID that no other account, group, process or worker uses.
func (s *slot) reserveUID() error {
	if err := os.MkdirAll(lockDirectory, 0o700); err != nil {
		return fmt.Errorf("create the directory for UID lock files: %w", err)
	}
	for uid := uint32(firstJobUID); uid <= lastJobUID; uid++ {
		lockFile, err := os.OpenFile(filepath.Join(lockDirectory, formatUID(uid)), os.O_RDONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		lockErr := syscall.Flock(int(lockFile.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if lockErr == nil && !isUIDInUse(uid) {
			s.credential, s.lockFile = &syscall.Credential{Uid: uid, Gid: uid}, lockFile
			return nil
		}
		_ = lockFile.Close()
	}
	return fmt.Errorf("reserve job UID: all UIDs from %d to %d are in use; reduce --jobs", firstJobUID, lastJobUID)
}

// isUIDInUse reports whether uid owns a process, or is the ID of an account or a group that is not meant for jobs.
func isUIDInUse(uid uint32) bool {
	if account, err := user.LookupId(formatUID(uid)); err == nil && !strings.HasPrefix(account.Username, jobUsername) {
		return true
	}
	if group, err := user.LookupGroupId(formatUID(uid)); err == nil && !strings.HasPrefix(group.Name, jobUsername) {
		return true
	}
	processPaths, _ := filepath.Glob("/proc/[0-9]*")
	return slices.ContainsFunc(processPaths, func(processPath string) bool {
		var stat syscall.Stat_t
		return syscall.Stat(processPath, &stat) == nil && stat.Uid == uid
	})
}

func formatUID(uid uint32) string { return strconv.FormatUint(uint64(uid), 10) }

// getUsername returns the name of the account that jobs in s run as, or jobUsername if the UID has no account.
func (s *slot) getUsername() string {
	uid := strconv.Itoa(os.Getuid())
	if s.credential != nil {
		uid = formatUID(s.credential.Uid)
	}
	if account, err := user.LookupId(uid); err == nil {
		return account.Username
	}
	return jobUsername
}

// releaseUID makes the UID of s available to other workers.
func (s *slot) releaseUID() {
	if s.lockFile != nil {
		_ = s.lockFile.Close()
	}
	*s = slot{}
}
