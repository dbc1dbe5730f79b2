package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
)

// receivedLog is what a broker would store of the appends of one stream. A gap is filled with NUL bytes.
type receivedLog struct {
	content  []byte
	isClosed bool
}

func (l *receivedLog) applyAppend(_ context.Context, request *brokerv1.AppendSessionLogRequest) error {
	l.content = append(l.content, make([]byte, max(int(request.GetOffset())-len(l.content), 0))...)
	l.content = append(l.content, request.GetContent()[len(l.content)-int(request.GetOffset()):]...)
	l.isClosed = request.GetLast()
	return nil
}

func TestLogUploader_SendsEachByteOnceDespiteErrors(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var received receivedLog
		faultRandom, writeRandom := rand.New(rand.NewPCG(1, 2)), rand.New(rand.NewPCG(3, 4))
		uploader := newLogUploader(func(ctx context.Context, request *brokerv1.AppendSessionLogRequest) error {
			assert.LessOrEqual(t, len(request.GetContent()), access.MaxLogAppendBytes)
			switch faultRandom.IntN(3) {
			case 0:
				return errors.New("the request was lost")
			case 1:
				return errors.Join(received.applyAppend(ctx, request), errors.New("the response was lost"))
			}
			return received.applyAppend(ctx, request)
		})
		uploadResult := make(chan error)
		go func() { uploadResult <- uploader.uploadUntilClosed(t.Context()) }()

		var expected strings.Builder
		for index := range 300 {
			content := strings.Repeat(fmt.Sprintf("%d€", index), writeRandom.IntN(1<<writeRandom.IntN(17)))
			expected.WriteString(content)
			uploader.addContent(content)
			time.Sleep(time.Duration(writeRandom.IntN(300)) * time.Millisecond)
		}
		uploader.closeStream()

		require.NoError(t, <-uploadResult)
		//nolint:testifylint // A diff would be too long.
		assert.True(t, expected.String() == string(received.content), "the received log differs")
		assert.True(t, received.isClosed)
	})
}

func TestLogUploader_SendsIncompleteLineWithinInterval(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		contents := make(chan string, 10)
		uploader := newLogUploader(func(_ context.Context, request *brokerv1.AppendSessionLogRequest) error {
			contents <- request.GetContent()
			return nil
		})
		go func() { _ = uploader.uploadUntilClosed(t.Context()) }()
		require.Empty(t, <-contents)
		startTime := time.Now()

		uploader.addContent("1")
		assert.Equal(t, "1", <-contents)
		uploader.addContent("2")
		uploader.addContent("3")

		assert.Equal(t, "23", <-contents)
		assert.Equal(t, minAppendInterval, time.Since(startTime))
	})
}

func TestLogUploader_DiscardsMiddleWhileBrokerIsAbsent(t *testing.T) {
	t.Parallel()
	var received receivedLog
	uploader := newLogUploader(received.applyAppend)
	block := strings.Repeat("x", 32<<10)
	const totalBytes, intactBytes = 2 * maxBacklogBytes, maxBacklogBytes/2 - access.MaxLogAppendBytes
	for range totalBytes / len(block) {
		uploader.addContent(block)
		require.LessOrEqual(t, uploader.backlogBytes, maxBacklogBytes)
	}
	uploader.closeStream()

	require.NoError(t, uploader.uploadUntilClosed(t.Context()))

	actual := string(received.content)
	require.Equal(t, totalBytes, len(actual)) //nolint:testifylint // Len would print the whole log.
	assert.Equal(t, maxBacklogBytes, strings.Count(actual, "x"))
	assert.Zero(t, strings.Count(actual[:intactBytes]+actual[totalBytes-intactBytes:], "\x00"))
}
