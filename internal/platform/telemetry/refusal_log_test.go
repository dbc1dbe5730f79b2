package telemetry_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/telemetry"
)

// recorder is a RefusalLog whose output can be inspected.
type recorder struct {
	*telemetry.RefusalLog
	output         bytes.Buffer
	countedReasons []brokerv1.Reason
}

func newRecorder() *recorder {
	r := &recorder{}
	r.RefusalLog = telemetry.NewRefusalLog(slog.New(slog.NewTextHandler(&r.output, nil)), func(reason brokerv1.Reason) {
		r.countedReasons = append(r.countedReasons, reason)
	})
	return r
}

func TestRefusalLog_WritesUnexpectedErrorOnlyToLog(t *testing.T) {
	t.Parallel()
	r := newRecorder()

	refusal := r.Record(t.Context(), "StartSession", "user:ada", errors.New("private detail"))

	assert.Equal(t, brokerv1.Reason_INTERNAL, refusal.Reason)
	assert.NotContains(t, refusal.Error(), "private detail")
	assert.Regexp(t, `level=ERROR .* error_id=\w+ cause="private detail"`, r.output.String())
}

func TestRefusalLog_OmitsPrivateMetadata(t *testing.T) {
	t.Parallel()
	r := newRecorder()

	_ = r.Record(t.Context(), "save_note", "job", brokererrors.NewToolCallRejected("save_note", "private answer"))

	assert.Contains(t, r.output.String(), "level=INFO msg=refused reason=TOOL_DENIED")
	assert.NotContains(t, r.output.String(), "private answer")
}

func TestRefusalLog_IgnoresClientDisconnect(t *testing.T) {
	t.Parallel()
	r := newRecorder()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	_ = r.Record(ctx, "get_duo_session", "user:ada", ctx.Err())

	assert.Empty(t, r.countedReasons)
	assert.Empty(t, r.output.String())
}

func TestRefusalLog_LimitsUnauthenticatedLogLines(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder()
		for range 1500 {
			_ = r.Record(t.Context(), "StartSession", "anonymous", brokererrors.NewMissingToken())
		}
		assert.Len(t, r.countedReasons, 1500)
		assert.Equal(t, 1000, strings.Count(r.output.String(), "\n"))
	})
}
