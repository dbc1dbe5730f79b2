package gitlabci

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/platform/gitlab"
)

func TestClassifyCreateError_DependsOnResponse(t *testing.T) {
	t.Parallel()
	request := gitlab.Request{IsWrite: true}
	for _, test := range []struct {
		status   int
		message  string
		expected createFailure
	}{
		{400, "Too many pipelines created in the last minute. Try again later.", failureOverloaded},
		{400, "Project exceeded the allowed number of jobs in active pipelines. Retry later.", failureOverloaded},
		{400, "Failed to persist the pipeline, please retry", failureOverloaded},
		{400, "Request timed out when fetching configuration files.", failureOverloaded},
		{400, "Remote file `https://example.com/a.yml` could not be fetched because of a timeout error!", failureOverloaded},
		{429, "", failureOverloaded},
		{400, "Reference not found", failurePermanent},
		{400, "jobs:session:retry config should be an integer", failurePermanent},
		{403, "403 Forbidden", failurePermanent},
		{400, "", failureTransient},
		{401, "401 Unauthorized", failureTransient},
		{403, "403 Forbidden - Your account has been blocked.", failureTransient},
		{404, "404 Project Not Found", failureTransient},
		{409, "409 Conflict: Resource lock", failureTransient},
		{502, "", failureMayHaveCreated},
		{504, "", failureMayStillCreate},
	} {
		response := &gitlab.StatusError{Status: test.status, Message: test.message, FromAPI: test.message != ""}
		assert.Equal(t, test.expected, classifyCreateError(request.ClassifyError(test.status >= 500, response)), test)
	}
	assert.Equal(t, failureMayStillCreate, classifyCreateError(request.ClassifyError(true, io.EOF)), "lost response")
	assert.Equal(t, failureTransient, classifyCreateError(request.ClassifyError(false, io.EOF)), "no connection")
}
