package access

import "time"

// The limits on the log of a session that the services and the runners share.
const (
	// MaxLogAppendBytes limits the content of one append.
	MaxLogAppendBytes = 256 << 10
	// LogGracePeriod is how long after the end of its run a session token can still append to the log.
	LogGracePeriod = time.Minute
	// MaxRecordedRefusals limits the distinct refused actions of one session in its timeline and the audit trail.
	MaxRecordedRefusals = 50
	// MaxBlockedHosts is the number of distinct blocked hosts that a run reports. The last one marks the truncation.
	MaxBlockedHosts = MaxRecordedRefusals + 1
)
