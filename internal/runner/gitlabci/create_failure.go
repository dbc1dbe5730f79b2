package gitlabci

import (
	"net/http"
	"regexp"
	"slices"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
)

// createFailure is the kind of error with which a request to create a pipeline failed.
type createFailure int

const (
	// failureTransient means that no pipeline was created, and that a later attempt can succeed.
	failureTransient createFailure = iota
	// failureOverloaded is a failureTransient that the attempts of all other launches would also get.
	failureOverloaded
	// failurePermanent means that GitLab refuses the pipeline until the runner project is changed.
	failurePermanent
	// failureMayHaveCreated means that GitLab has stopped processing the request, and may have created the pipeline.
	failureMayHaveCreated
	// failureMayStillCreate means that GitLab may still be processing the request.
	failureMayStillCreate
)

// terminalServerErrors are the status codes after which GitLab has stopped processing the request.
var terminalServerErrors = []int{http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable}

// overloadPattern matches GitLab's messages for the limits on new pipelines and on active jobs, a conflicting insert,
// and a timeout while it reads the CI configuration. Their status is 400, like that of an invalid configuration.
var overloadPattern = regexp.MustCompile(
	`(?i)try again later|retry later|please retry|timed out when fetching|because of a timeout error`,
)

// classifyCreateError returns the kind of err, an error of gitlab.RunnerClient.CreatePipeline. A rejected runner token
// or a hidden runner project is transient, because the fault is in this replica's configuration and not in the run.
func classifyCreateError(err error) createFailure {
	response := gitlab.AsStatusError(err)
	if brokererrors.GetReason(err) == brokerv1.Reason_OUTCOME_UNKNOWN {
		if slices.Contains(terminalServerErrors, response.Status) {
			return failureMayHaveCreated
		}
		return failureMayStillCreate
	}
	isInvalid := response.Status == http.StatusBadRequest || response.Status == http.StatusUnprocessableEntity
	// Any other 403 gives a reason that concerns the token, its user or the instance, such as a lock.
	isRoleTooLow := response.Status == http.StatusForbidden && response.Message == "403 Forbidden"
	switch {
	case response.Status == http.StatusTooManyRequests, overloadPattern.MatchString(response.Message):
		return failureOverloaded
	case response.FromAPI && (isInvalid || isRoleTooLow):
		return failurePermanent
	}
	return failureTransient
}
