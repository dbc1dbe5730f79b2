package modelproxy

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/access"
)

func TestMeter_ReadsUsageUnderRulesOfEachAPI(t *testing.T) {
	t.Parallel()
	const start = `data: {"message":{"usage":{"input_tokens":10,"cache_read_input_tokens":20,` +
		`"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_1h_input_tokens":5},"output_tokens":1}}}` + "\n\n"
	testCases := []struct {
		name     string
		api      access.ModelAPI
		stream   string
		expected access.TokenCounts
	}{
		{
			"the last cumulative count wins",
			access.ModelAPIAnthropic,
			start + "data: {\"usage\":{\"output_tokens\":7}}\n\ndata: {\"usage\":{\"input_tokens\":15,\"output_tokens\":9}}\n\n",
			access.TokenCounts{Input: 15, CacheRead: 20, CacheWrite: 30, CacheWrite1h: 5, Output: 9},
		},
		{
			"compaction passes are added", access.ModelAPIAnthropic,
			`data: {"usage":{"input_tokens":1,"output_tokens":2,"iterations":` +
				`[{"input_tokens":100,"output_tokens":50},{"input_tokens":1,"output_tokens":2}]}}`,
			access.TokenCounts{Input: 101, Output: 52},
		},
		{
			"cached tokens are part of the input", access.ModelAPIOpenAI,
			"data:{\"response\":{\"usage\":null}}\r\n\r\n: comment\r\ndata: {\"response\":{\"usage\":\r\n" +
				`data: {"input_tokens":100,"input_tokens_details":{"cached_tokens":60},"output_tokens":5}}}` + "\r\n\r\n",
			access.TokenCounts{Input: 40, CacheRead: 60, Output: 5},
		},
		{
			"generated text is not usage", access.ModelAPIOpenAI,
			`data: {"usage":{"prompt_tokens":8,"completion_tokens":4}}` + "\n\n" +
				`data: {"choices":[{"delta":{"content":"\n\ndata: {\"usage\":{\"prompt_tokens\":1}}\n\n"}}]}` + "\n\n",
			access.TokenCounts{Input: 8, Output: 4},
		},
	}
	for _, testCase := range testCases {
		subject := meter{api: testCase.api}
		subject.readResponse(iotest.OneByteReader(strings.NewReader(testCase.stream)), true)
		actual, isEstimate := subject.getTokens(&requestSummary{}, time.Hour)
		assert.Equal(t, testCase.expected, actual, testCase.name)
		assert.False(t, isEstimate, testCase.name)
	}
}

func TestMeter_EstimatesMissingCounts(t *testing.T) {
	t.Parallel()
	const start = `data: {"message":{"usage":{"input_tokens":10,"output_tokens":1}}}` + "\n\n"
	text := `data: {"delta":{"type":"text_delta","text":"` + strings.Repeat("a", 300) + `"}}` + "\n\n"
	summary := &requestSummary{bodyBytes: 3000, maxOutputTokens: 500}
	testCases := []struct {
		name, stream string
		elapsed      time.Duration
		expected     access.TokenCounts
	}{
		{"from the text", start + text + text, time.Second, access.TokenCounts{Input: 10, Output: 200}},
		{"from the duration", start + text, 3 * time.Second, access.TokenCounts{Input: 10, Output: 300}},
		{"up to the limit", start, time.Hour, access.TokenCounts{Input: 10, Output: 500}},
		{"from the request", text, 0, access.TokenCounts{Input: 1000, Output: 100}},
		{"for empty usage", text + `data: {"usage":{}}`, 0, access.TokenCounts{Input: 1000, Output: 100}},
	}
	for _, testCase := range testCases {
		subject := meter{api: access.ModelAPIAnthropic}
		subject.readResponse(strings.NewReader(testCase.stream), true)
		actual, isEstimate := subject.getTokens(summary, testCase.elapsed)
		assert.Equal(t, testCase.expected, actual, testCase.name)
		assert.True(t, isEstimate, testCase.name)
	}
}

func TestRelay_MasksKeyWhereverChunksEnd(t *testing.T) {
	t.Parallel()
	const key = "sk-sk-key"
	const body = "sk-" + key + " s sk-sk-ke " + key + key + " sk-"
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		recorder := httptest.NewRecorder()
		subject := &relay{upstream: strings.NewReader(body), client: recorder, key: []byte(key)}
		var metered bytes.Buffer
		for !subject.isComplete() {
			_, _ = io.CopyN(&metered, subject, 1+random.Int64N(12))
		}
		assert.Equal(t, body, metered.String())
		assert.Equal(t, strings.ReplaceAll(body, key, maskedKey), recorder.Body.String())
	}
}
