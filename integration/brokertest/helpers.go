package brokertest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

// WaitTimeout bounds every wait in a test. It is long because no test measures speed.
const WaitTimeout = 45 * time.Second

const pollInterval = 20 * time.Millisecond

// WaitUntil polls condition until it returns true. After WaitTimeout it fails t with description.
func WaitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(WaitTimeout)
	for !condition() {
		require.True(t, time.Now().Before(deadline), "timed out after %s waiting until %s", WaitTimeout, description)
		time.Sleep(pollInterval)
	}
}

// RunConcurrently calls fn in count goroutines, with the indexes 0 to count-1, and waits for all of them.
func RunConcurrently(count int, fn func(index int)) {
	var group sync.WaitGroup
	for index := range count {
		group.Go(func() { fn(index) })
	}
	group.Wait()
}

// RequireReason asserts that err is a refusal with the expected reason, a responsible party, and guidance that has no
// unexpanded placeholder. It returns the refusal.
func RequireReason(t *testing.T, err error, expected brokerv1.Reason) *client.Refusal {
	t.Helper()
	refusal := client.RefusalOf(err)
	require.NotNil(t, refusal, "expected a refusal with reason %s, got %v", expected, err)
	require.Equal(t, expected.String(), refusal.Reason.String(), refusal.Guidance)
	require.NotContains(t, refusal.Guidance, "${")
	require.NotEmpty(t, refusal.FixedBy)
	return refusal
}

// DiscardResult returns only the error of a call that returns a result and an error.
func DiscardResult[T any](_ T, err error) error { return err }

// DecodeJSON decodes the first JSON value in text.
func DecodeJSON[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	require.NoError(t, json.NewDecoder(strings.NewReader(text)).Decode(&value), text)
	return value
}

// WriteTempFile writes content to a file that is deleted when t ends, and returns its path.
func WriteTempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
