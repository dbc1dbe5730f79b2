package brokertest

import (
	"context"
	"strings"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

// AppendLog sends request for the run of the session token.
func (b *Broker) AppendLog(token string, request *brokerv1.AppendSessionLogRequest) error {
	return DiscardResult(b.NewClient(token).Runs.AppendSessionLog(b.Context(), request))
}

// ReadLog returns the current log of the session sessionID.
func (b *Broker) ReadLog(sessionID int64) string {
	b.T.Helper()
	return b.readLog(sessionID, client.LogOptions{})
}

// ReadCompleteLog waits until the log of the session sessionID is complete, and returns what a follower receives.
func (b *Broker) ReadCompleteLog(sessionID int64) string {
	b.T.Helper()
	return b.readLog(sessionID, client.LogOptions{Follow: true})
}

// WaitForLog waits until the log of the session sessionID contains expected.
func (b *Broker) WaitForLog(sessionID int64, expected string) {
	b.T.Helper()
	WaitUntil(b.T, "the log contains "+expected, func() bool { return strings.Contains(b.ReadLog(sessionID), expected) })
}

func (b *Broker) readLog(sessionID int64, options client.LogOptions) string {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.Context(), WaitTimeout)
	defer cancel()
	var content strings.Builder
	err := b.NewAdminClient().ReadLog(ctx, sessionID, options, func(page *brokerv1.ReadSessionLogResponse) error {
		content.WriteString(page.Content)
		return nil
	})
	require.NoError(b.T, err, "the log so far: %.1000s", content.String())
	return content.String()
}
