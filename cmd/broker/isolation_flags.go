package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"example.com/broker/internal/runner/sandbox"
)

// The lowest limits with which a shell and the supervisor of a job can run.
const (
	minJobProcesses = 16
	minJobTempBytes = 1 << 20
)

// isolationFlags say how a runner separates its jobs from itself, from the machine and from each other.
type isolationFlags struct {
	Isolation    string   `enum:",sandbox,user" default:"" placeholder:"KIND" help:"sandbox: each job has its own files, processes and network, with bubblewrap. user: each job has a separate UID, which requires root."`
	TrustJobs    bool     `help:"Run jobs without a sandbox, and without root as the current user, which lets them read the tokens of the runner and of other jobs."`
	Mount        []string `type:"existingdir" placeholder:"DIRECTORY" help:"A directory that jobs in a sandbox can read, at the same path. Repeatable."`
	MaxProcesses uint64   `default:"1024" help:"Maximum number of processes and threads of a job in a sandbox."`
	MaxTempBytes uint64   `default:"1073741824" help:"Size of /tmp, and of /dev/shm, of a job in a sandbox. They use memory."`
}

// buildWorkspaceConfig returns the configuration for maxConcurrentJobs jobs. It uses defaultIsolation unless a flag
// selects another kind.
func (f isolationFlags) buildWorkspaceConfig(
	defaultIsolation sandbox.Isolation, maxConcurrentJobs int,
) (sandbox.Config, error) {
	config := sandbox.Config{
		Isolation:         cmp.Or(sandbox.Isolation(f.Isolation), defaultIsolation),
		MaxConcurrentJobs: maxConcurrentJobs,
		Mounts:            f.Mount,
		MaxProcesses:      f.MaxProcesses,
		MaxTempBytes:      f.MaxTempBytes,
	}
	if f.TrustJobs {
		config.Isolation = getIsolationForTrustedJobs()
	} else if tokenPath := os.Getenv(tokenVariable + fileVariableSuffix); tokenPath != "" {
		config.PrivateFiles = []string{tokenPath}
	}
	switch {
	case f.TrustJobs && sandbox.Isolation(f.Isolation) == sandbox.IsolationSandbox:
		return config, errors.New("--trust-jobs runs jobs without a sandbox, so it conflicts with --isolation sandbox")
	case len(f.Mount) > 0 && config.Isolation != sandbox.IsolationSandbox:
		return config, errors.New("--mount requires --isolation sandbox")
	case f.MaxProcesses < minJobProcesses:
		return config, fmt.Errorf("--max-processes must be at least %d, got %d", minJobProcesses, f.MaxProcesses)
	case f.MaxTempBytes < minJobTempBytes:
		return config, fmt.Errorf("--max-temp-bytes must be at least %d, got %d", minJobTempBytes, f.MaxTempBytes)
	}
	return config, nil
}

// getIsolationForTrustedJobs returns the isolation that needs no sandbox. A job never runs as root.
func getIsolationForTrustedJobs() sandbox.Isolation {
	if os.Geteuid() == 0 {
		return sandbox.IsolationUser
	}
	return sandbox.IsolationNone
}
