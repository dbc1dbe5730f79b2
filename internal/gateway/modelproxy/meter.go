package modelproxy

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"time"

	"example.com/broker/internal/access"
)

// The constants of the estimate for a request whose usage the provider did not state. docs/guides/models.md states them.
const (
	estimatedBytesPerToken   = 3
	estimatedTokensPerSecond = 100
)

const (
	initialEventBufferBytes = 8 << 10
	// maxMeteredBytes is the size of the largest event or plain response whose usage is read.
	maxMeteredBytes = 64 << 20
)

// lenientJSON accepts what a provider may send and a client accepts.
var lenientJSON = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// responseMessage holds the fields that matter in a plain response or in one event of a stream, for every endpoint.
type responseMessage struct {
	Usage *reportedUsage `json:"usage"`
	// Message is in Anthropic's event message_start, whose output count is not final.
	Message struct {
		Usage *reportedUsage `json:"usage"`
	} `json:"message"`
	// Response is in the events of OpenAI's Responses API. Only the last has usage.
	Response struct {
		Usage *reportedUsage `json:"usage"`
	} `json:"response"`
	Delta   textLength `json:"delta"`
	Choices []struct {
		Delta textLength `json:"delta"`
	} `json:"choices"`
}

// reportedUsage holds the usage fields of both APIs.
type reportedUsage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`

	// Anthropic's cache counts are in addition to InputTokens.
	CacheReadInputTokens     int64 `json:"cache_read_input_tokens"`
	CacheCreationInputTokens int64 `json:"cache_creation_input_tokens"`
	CacheCreation            struct {
		Ephemeral1hInputTokens int64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	// Iterations lists every sampling pass. The other fields omit those that compact the context.
	Iterations []reportedUsage `json:"iterations"`

	// OpenAI's cache counts are part of InputTokens, which Chat Completions calls PromptTokens.
	InputTokensDetails  inputDetails `json:"input_tokens_details"`
	PromptTokens        int64        `json:"prompt_tokens"`
	PromptTokensDetails inputDetails `json:"prompt_tokens_details"`
	CompletionTokens    int64        `json:"completion_tokens"`
}

type inputDetails struct {
	CachedTokens     int64 `json:"cached_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
}

// convertToCounts returns u as counts that do not overlap, under the rules of api.
func (u *reportedUsage) convertToCounts(api access.ModelAPI) access.TokenCounts {
	if api == access.ModelAPIOpenAI {
		details := cmp.Or(u.InputTokensDetails, u.PromptTokensDetails)
		return access.TokenCounts{
			Input:      cmp.Or(u.InputTokens, u.PromptTokens) - details.CachedTokens - details.CacheWriteTokens,
			CacheRead:  details.CachedTokens,
			CacheWrite: details.CacheWriteTokens,
			Output:     cmp.Or(u.OutputTokens, u.CompletionTokens),
		}.Clamp()
	}
	passes := u.Iterations
	if len(passes) == 0 {
		passes = []reportedUsage{*u}
	}
	var counts access.TokenCounts
	for _, pass := range passes {
		counts.Input += pass.InputTokens
		counts.CacheRead += pass.CacheReadInputTokens
		counts.CacheWrite += pass.CacheCreationInputTokens
		counts.CacheWrite1h += pass.CacheCreation.Ephemeral1hInputTokens
		counts.Output += pass.OutputTokens
	}
	return counts.Clamp()
}

// textLength is the total length of the strings in a JSON value, other than keys and the values of "type".
type textLength int64

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *textLength) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	startDepth := decoder.StackDepth()
	for isType := false; ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		containerKind, tokenCount := decoder.StackIndex(decoder.StackDepth())
		isKey := containerKind == '{' && tokenCount%2 == 1
		if token.Kind() == '"' && !isKey && !isType {
			*l += textLength(len(token.String()))
		}
		isType = isKey && token.String() == "type"
		if decoder.StackDepth() == startDepth {
			return nil
		}
	}
}

// meter reads the usage from a response as it passes.
type meter struct {
	api    access.ModelAPI
	tokens access.TokenCounts
	// hasInput and hasOutput report that the provider has stated the final input counts, and the final output count.
	hasInput, hasOutput bool
	// generatedBytes is the size of the generated text so far.
	generatedBytes int64
}

// readResponse reads body until it ends or fails, in memory that does not grow with the number of events.
func (m *meter) readResponse(body io.Reader, isEventStream bool) {
	if isEventStream {
		m.readEvents(body)
	} else {
		limitedBody := &io.LimitedReader{R: body, N: maxMeteredBytes}
		var message responseMessage
		if json.UnmarshalRead(limitedBody, &message, lenientJSON) == nil {
			m.recordMessage(&message)
		}
		m.generatedBytes = maxMeteredBytes - limitedBody.N
	}
	_, _ = io.Copy(io.Discard, body) // What cannot be parsed still reaches the client.
}

// readEvents records the data of each server-sent event in stream.
func (m *meter) readEvents(stream io.Reader) {
	lines := bufio.NewScanner(stream)
	lines.Buffer(make([]byte, initialEventBufferBytes), maxMeteredBytes)
	var data []byte
	recordEvent := func() {
		var message responseMessage
		if len(data) > 0 && json.Unmarshal(data, &message, lenientJSON) == nil {
			m.recordMessage(&message)
		}
		data = data[:0]
	}
	for lines.Scan() && len(data) <= maxMeteredBytes {
		if value, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:")); isData {
			data = append(data, value...)
		} else if len(lines.Bytes()) == 0 {
			recordEvent()
		}
	}
	recordEvent()
}

func (m *meter) recordMessage(message *responseMessage) {
	m.generatedBytes += int64(message.Delta)
	for _, choice := range message.Choices {
		m.generatedBytes += int64(choice.Delta)
	}
	usage := cmp.Or(message.Usage, message.Response.Usage, message.Message.Usage)
	if usage == nil {
		return
	}
	// Counts are cumulative, and a later event of Anthropic's may omit those that have not changed.
	counts := usage.convertToCounts(m.api)
	m.tokens = access.TokenCounts{
		Input:        cmp.Or(counts.Input, m.tokens.Input),
		CacheRead:    cmp.Or(counts.CacheRead, m.tokens.CacheRead),
		CacheWrite:   cmp.Or(counts.CacheWrite, m.tokens.CacheWrite),
		CacheWrite1h: cmp.Or(counts.CacheWrite1h, m.tokens.CacheWrite1h),
		Output:       cmp.Or(counts.Output, m.tokens.Output),
	}
	m.hasInput = m.tokens.Input+m.tokens.CacheRead+m.tokens.CacheWrite > 0
	m.hasOutput = usage != message.Message.Usage && m.tokens != access.TokenCounts{}
}

// getTokens returns the counts of the request that summary describes, which took elapsed. It estimates those that the
// provider has not stated. The duration stands for the reasoning tokens, which a response does not contain.
func (m *meter) getTokens(summary *requestSummary, elapsed time.Duration) (tokens access.TokenCounts, isEstimate bool) {
	tokens = m.tokens
	if !m.hasInput {
		tokens.Input = min(divideRoundingUp(summary.bodyBytes, estimatedBytesPerToken), maxContextTokens)
	}
	if !m.hasOutput {
		fromText := divideRoundingUp(m.generatedBytes, estimatedBytesPerToken)
		fromDuration := int64(elapsed.Seconds() * estimatedTokensPerSecond)
		tokens.Output = max(tokens.Output, min(max(fromText, fromDuration), summary.getMaxTokens().Output))
	}
	return tokens.Clamp(), !m.hasInput || !m.hasOutput
}

func divideRoundingUp(dividend, divisor int64) int64 { return (dividend + divisor - 1) / divisor }
