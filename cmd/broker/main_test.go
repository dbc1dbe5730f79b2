package main

import (
	"errors"
	"testing"

	"connectrpc.com/connect/v2"
	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/api/rpc"
	brokererrors "example.com/broker/internal/errors"
)

func TestDescribeError_ReturnsMessageAndExitCode(t *testing.T) {
	t.Parallel()
	refusalErr := rpc.ToConnectError(brokererrors.NewRoleTooLow("ada", brokererrors.RoleMismatch{}))
	outageErr := rpc.ToConnectError(brokererrors.NewUnavailable(brokererrors.DependencyDatabase, nil))
	for name, test := range map[string]struct {
		err              error
		expectedPrefix   string
		expectedExitCode int
	}{
		"refusal":           {refusalErr, "ROLE_TOO_LOW: ", 3},
		"transient refusal": {outageErr, "DEPENDENCY_UNAVAILABLE: ", 1},
		"connection error":  {connect.NewError(connect.CodeUnavailable, "connection refused"), "no broker answered", 1},
		"HTTP 404":          {connect.NewError(connect.CodeUnimplemented, "not found"), "no broker answered", 1},
		"local error":       {errors.New("disk full"), "disk full", 1},
	} {
		message, exitCode := describeError(test.err)
		assert.Regexp(t, "^"+test.expectedPrefix, message, name)
		assert.Equal(t, test.expectedExitCode, exitCode, name)
	}
}
