package main

import (
	"fmt"
	"os/exec"
	"time"
)

// options holds the command-line flags.
type options struct {
	Only []string `placeholder:"NAMES" help:"Run only these workloads, and those their targets refer to: ${workloads}."`

	Seconds     float64 `default:"5"  help:"Duration of a round, after one second of warm-up."`
	Rounds      int     `default:"3"  help:"Number of rounds. Each reported value is their median."`
	Connections int     `default:"32" help:"Number of concurrent clients."`

	Large bool `help:"Also measure with 1,000,000 sessions, 100,000 users and 10,000 projects."`
	Hydra bool `help:"Also measure Ory Hydra. Requires root on Linux. The first run builds it, which takes minutes."`
	Peers bool `help:"Also measure Squid, nginx and the Portkey gateway. Requires root on Linux."`

	Baseline string `type:"path" placeholder:"BINARY" help:"Compare with this broker binary. Use an even --rounds."`

	// IsolatedDirectory is set only in the child process that runs in the network namespace. It is the work directory
	// that the parent process prepared.
	IsolatedDirectory string `name:"isolated" hidden:""`
}

// Validate checks the flag values. Kong calls it after parsing.
func (o options) Validate() error {
	if o.Seconds <= 0 || o.Rounds < 1 || o.Connections < 1 {
		return fmt.Errorf("--seconds, --rounds and --connections must be greater than 0, got %g, %d and %d",
			o.Seconds, o.Rounds, o.Connections)
	}
	if o.Hydra && o.Connections > maxHydraConnections {
		return fmt.Errorf("--connections must be at most %d with --hydra, got %d: "+
			"Hydra uses one database connection per client", maxHydraConnections, o.Connections)
	}
	if o.Baseline == "" {
		return nil
	}
	if _, err := exec.LookPath(o.Baseline); err != nil {
		return fmt.Errorf("--baseline must be an executable file: %w", err)
	}
	return nil
}

// getRoundDuration returns --seconds as a duration.
func (o options) getRoundDuration() time.Duration {
	return time.Duration(o.Seconds * float64(time.Second))
}
