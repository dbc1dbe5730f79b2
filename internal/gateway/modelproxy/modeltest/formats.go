package modeltest

import (
	"encoding/json"
	"fmt"
	"strings"
)

// formattedReply is a response body.
type formattedReply struct {
	// events are the events of a stream that precede its final usage.
	events []string
	// end is the rest of a stream, or the whole of a plain response.
	end string
}

// formatters maps the path of each endpoint to the function that formats its response.
var formatters = map[string]func(Reply, requestOptions) formattedReply{
	"/v1/messages":              formatMessage,
	"/v1/messages/count_tokens": formatTokenCount,
	"/v1/responses":             formatResponse,
	"/v1/responses/compact":     formatCompaction,
	"/v1/chat/completions":      formatChatCompletion,
}

// FormatBody returns the parts of the response to a request for path, for a server that sends a fixed response.
func FormatBody(path string, reply Reply, isStream bool) []string {
	formatted := formatters[path](reply, requestOptions{Model: "model", Stream: isStream})
	return append(formatted.events, formatted.end)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // Encoding a string cannot fail.
	return string(quoted)
}

// formatEvent returns a server-sent event whose data is an object with the type eventType and the members in format.
func formatEvent(eventType, format string, arguments ...any) string {
	return fmt.Sprintf("event: %s\ndata: {\"type\":%[1]q%s}\n\n", eventType, fmt.Sprintf(format, arguments...))
}

// formatMessage formats a response of Anthropic's Messages API, whose input counts do not overlap. In a stream, the
// output count of message_delta replaces that of message_start.
func formatMessage(reply Reply, options requestOptions) formattedReply {
	formatObject := func(content, stopReason string, outputTokens int64) string {
		return fmt.Sprintf(`{"id":"msg_1","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,`+
			`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":%d}}`,
			quote(options.Model), content, stopReason,
			reply.Usage.Input, reply.Usage.CacheRead, reply.Usage.CacheWrite, outputTokens)
	}
	if !options.Stream {
		content := `{"type":"text","text":` + quote(strings.Join(reply.Chunks, "")) + `}`
		return formattedReply{end: formatObject(content, `"end_turn"`, reply.Usage.Output)}
	}
	events := []string{
		formatEvent("message_start", `,"message":%s`, formatObject("", "null", 1)),
		formatEvent("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`),
		formatEvent("ping", ""),
	}
	for _, chunk := range reply.Chunks {
		const format = `,"index":0,"delta":{"type":"text_delta","text":%s}`
		events = append(events, formatEvent("content_block_delta", format, quote(chunk)))
	}
	end := formatEvent("content_block_stop", `,"index":0`) +
		formatEvent(
			"message_delta",
			`,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":%d}`,
			reply.Usage.Output,
		) +
		formatEvent("message_stop", "")
	return formattedReply{events: events, end: end}
}

func formatTokenCount(reply Reply, _ requestOptions) formattedReply {
	return formattedReply{end: fmt.Sprintf(`{"input_tokens":%d}`, reply.Usage.Input)}
}

// formatOpenAIUsage formats usage with the field names inputName and outputName. The input includes the cached tokens.
func formatOpenAIUsage(usage Usage, inputName, outputName string) string {
	inputTokens := usage.Input + usage.CacheRead + usage.CacheWrite
	return fmt.Sprintf(`{"%s":%d,"%[1]s_details":{"cached_tokens":%[3]d,"cache_write_tokens":%d},`+
		`"%s":%d,"%[5]s_details":{"reasoning_tokens":%[7]d},"total_tokens":%d}`,
		inputName, inputTokens, usage.CacheRead, usage.CacheWrite,
		outputName, usage.Output, usage.Output/2, inputTokens+usage.Output)
}

// formatResponse formats a response of OpenAI's Responses API. Only the last event of a stream has usage.
func formatResponse(reply Reply, options requestOptions) formattedReply {
	item := `{"id":"msg_1","type":"message","role":"assistant","status":"completed",` +
		`"content":[{"type":"output_text","annotations":[],"text":` + quote(strings.Join(reply.Chunks, "")) + `}]}`
	const objectFormat = `{"id":"resp_1","object":"response","model":%s,"status":%q,"output":[%s],"usage":%s}`
	usage := formatOpenAIUsage(reply.Usage, "input_tokens", "output_tokens")
	completed := fmt.Sprintf(objectFormat, quote(options.Model), "completed", item, usage)
	if !options.Stream {
		return formattedReply{end: completed}
	}
	created := fmt.Sprintf(objectFormat, quote(options.Model), "in_progress", "", "null")
	events := []string{formatEvent("response.created", `,"response":%s`, created)}
	for _, chunk := range reply.Chunks {
		const format = `,"item_id":"msg_1","output_index":0,"content_index":0,"delta":%s`
		events = append(events, formatEvent("response.output_text.delta", format, quote(chunk)))
	}
	end := formatEvent("response.output_item.done", `,"output_index":0,"item":%s`, item) +
		formatEvent("response.completed", `,"response":%s`, completed)
	return formattedReply{events: events, end: end}
}

func formatCompaction(reply Reply, _ requestOptions) formattedReply {
	return formattedReply{end: `{"id":"resp_1","object":"response.compaction",` +
		`"output":[{"id":"cmp_1","type":"compaction","encrypted_content":"opaque"}],` +
		`"usage":` + formatOpenAIUsage(reply.Usage, "input_tokens", "output_tokens") + `}`}
}

// formatChatCompletion formats a response of Chat Completions. A stream has usage only if the request asks for it.
func formatChatCompletion(reply Reply, options requestOptions) formattedReply {
	formatObject := func(objectType, choices, usage string) string {
		const format = `{"id":"chatcmpl-1","object":%q,"model":%s,"choices":[%s],"usage":%s}`
		return fmt.Sprintf(format, objectType, quote(options.Model), choices, usage)
	}
	usage := formatOpenAIUsage(reply.Usage, "prompt_tokens", "completion_tokens")
	if !options.Stream {
		choice := `{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":` +
			quote(strings.Join(reply.Chunks, "")) + `}}`
		return formattedReply{end: formatObject("chat.completion", choice, usage)}
	}
	formatChunk := func(choices, usage string) string {
		return "data: " + formatObject("chat.completion.chunk", choices, usage) + "\n\n"
	}
	var events []string
	for _, chunk := range reply.Chunks {
		events = append(events, formatChunk(`{"index":0,"delta":{"content":`+quote(chunk)+`}}`, "null"))
	}
	end := formatChunk(`{"index":0,"delta":{},"finish_reason":"stop"}`, "null")
	if options.StreamOptions.IncludeUsage {
		end += formatChunk("", usage)
	}
	return formattedReply{events: events, end: end + "data: [DONE]\n\n"}
}
