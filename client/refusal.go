package client

import (
	"errors"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/genproto/googleapis/rpc/errdetails"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// errorDomain is the ErrorInfo domain of the broker. It duplicates the constant of the server, so that a client links
// no server package.
const errorDomain = "duo-session-broker"

// Refusal is the structured error with which the broker rejects a call.
type Refusal struct {
	// Reason is stable across releases, so programs should match on it. It is REASON_UNSPECIFIED for a reason that is
	// newer than this package.
	Reason brokerv1.Reason
	// Also lists the additional reasons that apply.
	Also []brokerv1.Reason
	// Guidance is a message for a user or a model: what was refused, why, who can fix it, and whether to retry.
	Guidance string
	// FixedBy is the party that can fix the cause: caller, project_maintainer, group_owner, operator or nobody.
	FixedBy string
	// FixCommand is the command with which that party can fix it, quoted for a POSIX shell, and FixURL is the page on
	// which it can. OperatorContact says how to reach the operator. Each may be empty.
	FixCommand, FixURL, OperatorContact string
	// Retryable is true if the same call may succeed later.
	Retryable bool
	// RetryAfter is the delay before a retry, or zero if the broker does not know it.
	RetryAfter time.Duration
	// Metadata contains each value that appears in Guidance.
	Metadata map[string]string
}

// RefusalOf returns the refusal that err contains. It returns nil if err is nil or did not originate in the broker,
// such as a connection error or the error of a gateway.
func RefusalOf(err error) *Refusal {
	rpcErr, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return nil
	}
	refusal := &Refusal{Guidance: rpcErr.Message()}
	for _, encodedDetail := range rpcErr.Details() {
		detail, _ := connectproto.UnmarshalErrorDetail(encodedDetail) // A detail that cannot be decoded is ignored.
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			if detail.GetDomain() == errorDomain { // A gateway can send reasons of another domain.
				refusal.Reason = parseReason(detail.GetReason())
				refusal.Metadata = detail.GetMetadata()
			}
		case *errdetails.RetryInfo:
			refusal.RetryAfter = detail.GetRetryDelay().AsDuration()
		}
	}
	if refusal.Metadata == nil {
		return nil
	}
	refusal.FixedBy = refusal.Metadata["fixed_by"]
	refusal.FixCommand, refusal.FixURL = refusal.Metadata["fix_command"], refusal.Metadata["fix_url"]
	refusal.OperatorContact = refusal.Metadata["operator_contact"]
	refusal.Retryable = refusal.Metadata["retryable"] == "true"
	for name := range strings.FieldsFuncSeq(refusal.Metadata["also"], func(r rune) bool { return r == ',' }) {
		refusal.Also = append(refusal.Also, parseReason(name))
	}
	return refusal
}

// parseReason returns the reason with the given name, or REASON_UNSPECIFIED if name is unknown.
func parseReason(name string) brokerv1.Reason { return brokerv1.Reason(brokerv1.Reason_value[name]) }

// IsTransient reports whether err is a failure without a decision of the broker: any error that is not a [Refusal], or
// a refusal with the code Unavailable or Internal. It returns false for nil.
func IsTransient(err error) bool {
	if err == nil {
		return false
	}
	code := connect.CodeOf(err)
	return RefusalOf(err) == nil || code == connect.CodeUnavailable || code == connect.CodeInternal
}
