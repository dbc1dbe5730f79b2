package rpc_test

import (
	"testing"

	"connectrpc.com/connect/v2/connectproto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"example.com/broker/internal/api/rpc"
	brokererrors "example.com/broker/internal/errors"
)

func TestToConnectError_DebugJSONEqualsEncodedErrorInfo(t *testing.T) {
	t.Parallel()
	details := rpc.ToConnectError(brokererrors.NewProjectNotFound(`acme/<"shöp">`)).Details()
	require.Len(t, details, 1)

	info, err := connectproto.UnmarshalErrorDetail(details[0])
	require.NoError(t, err)
	assert.JSONEq(t, protojson.Format(info), string(details[0].Debug))
}
