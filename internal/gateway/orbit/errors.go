package orbit

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/genproto/googleapis/rpc/errdetails"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/text"
)

// maxQuotedCharacters limits untrusted text that is included in an error or in the log.
const maxQuotedCharacters = 4096

// CommandError is the failure of one command, as opposed to an outage of Orbit. It is safe to send to the caller.
type CommandError struct {
	// Code is one of Orbit's error codes, such as compile_error or timeout, or one of the broker's: credits_exhausted,
	// result_too_large, no_result, aggregation_refused or unknown_command.
	Code string
	// Message names the cause and says whether to retry.
	Message string
	// Retryable is true if the same call may succeed later.
	Retryable bool
	// RequiresOperator is true if the caller cannot fix the cause.
	RequiresOperator bool
}

// Error returns e.Message.
func (e *CommandError) Error() string { return e.Message }

// toRefusal converts e to the refusal that the caller receives.
func (e *CommandError) toRefusal() error {
	switch {
	case e.Retryable:
		return brokererrors.NewOrbitRetryableError(e.Code, e.Message)
	case e.RequiresOperator:
		return brokererrors.NewOrbitOperatorError(e.Code, e.Message)
	}
	return brokererrors.NewOrbitCallerError(e.Code, e.Message)
}

func newResultTooLargeError() error {
	return &CommandError{
		Code: "result_too_large",
		Message: fmt.Sprintf("Orbit's result is larger than the %d bytes that a client can read, so none of it is "+
			"returned. Ask for fewer rows or columns; the same call will fail again.", access.MaxMCPResultBytes),
	}
}

func newNoResultError() error {
	return &CommandError{
		Code: "no_result",
		Message: "Orbit ended the query with no result, which does not mean that nothing matches. Try again, and tell " +
			"an operator if the error persists.",
		Retryable: true,
	}
}

func newCreditsExhaustedError() error {
	return &CommandError{
		Code: "credits_exhausted",
		Message: "The GitLab credits for Orbit queries are exhausted. Ask the administrator of the subscription to add " +
			"more; trying again before then will not help.",
		RequiresOperator: true,
	}
}

func newUnknownCommandError() error {
	return &CommandError{
		Code:    "unknown_command",
		Message: "Orbit has removed this command. List the tools again; repeating the call will not help.",
	}
}

// newAggregationRefusedError refuses an aggregation. cause is a sentence without its period.
func newAggregationRefusedError(cause string) error {
	return &CommandError{
		Code: "aggregation_refused", Message: cause + ". Send a query_type of traversal, path_finding or neighbors.",
	}
}

// newUnavailableError returns the DEPENDENCY_UNAVAILABLE refusal for Orbit, which wraps cause.
func newUnavailableError(cause error) error {
	return brokererrors.NewUnavailable(brokererrors.DependencyOrbit, cause)
}

// newReportedError returns the CommandError for a code and a message from Orbit, with guidance that depends on code.
func newReportedError(code, message string) error {
	commandErr := &CommandError{Code: text.Truncate(cmp.Or(code, "unknown_error"), maxQuotedCharacters)}
	var guidance string
	switch code {
	case "compile_error", "invalid_request":
		guidance = "Correct the request; the same one will fail again."
	case "security_error":
		guidance = "Tell an operator of the broker; trying again will not help."
		commandErr.RequiresOperator = true
	case "execution_error", "timeout":
		guidance = "Narrow the query, or try again later."
		commandErr.Retryable = true
	default:
		guidance = "Try again, and tell an operator if the error persists."
		commandErr.Retryable = true
	}
	cause := text.Truncate(cmp.Or(message, "no cause was given"), maxQuotedCharacters)
	commandErr.Message = strings.TrimRight(cause, ". \n") + ". " + guidance
	return commandErr
}

// classifyRPCError returns a CommandError if the status in err concerns only this call, and otherwise
// DEPENDENCY_UNAVAILABLE.
func classifyRPCError(err error) error {
	statusErr, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return newUnavailableError(err)
	}
	code := statusErr.Code()
	// Only the message distinguishes the client's read limit from an HTTP/2 peer that asks it to reduce its load.
	exceedsReadLimit := code == connect.CodeResourceExhausted &&
		strings.Contains(statusErr.Message(), "larger than configured max")
	// Connect attaches a cause to the errors that it creates, such as a decoding error. A status from Orbit has none.
	isLocalError := statusErr.Unwrap() != nil
	switch {
	case exceedsReadLimit:
		return newResultTooLargeError()
	case isLocalError:
		return newUnavailableError(err)
	case code == connect.CodeResourceExhausted && hasCreditsExhaustedDetail(statusErr):
		return newCreditsExhaustedError()
	case code == connect.CodeNotFound:
		return newUnknownCommandError()
	case code == connect.CodeInvalidArgument || code == connect.CodeFailedPrecondition:
		return newReportedError("invalid_request", statusErr.Message())
	}
	return newUnavailableError(err)
}

// hasCreditsExhaustedDetail reports whether statusErr has an ErrorInfo with the reason GITLAB_CREDITS_EXHAUSTED.
func hasCreditsExhaustedDetail(statusErr *connect.Error) bool {
	for _, detail := range statusErr.Details() {
		value, _ := connectproto.UnmarshalErrorDetail(detail) // a detail that cannot be decoded is not an ErrorInfo
		if info, ok := value.(*errdetails.ErrorInfo); ok && info.GetReason() == "GITLAB_CREDITS_EXHAUSTED" {
			return true
		}
	}
	return false
}
