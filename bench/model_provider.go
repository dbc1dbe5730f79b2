package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"

	"example.com/broker/internal/gateway/modelproxy/modeltest"
)

const (
	messagesPath = "/v1/messages"
	// modelRequestBytes is the minimum size of a request. The last turn of the conversation exceeds it slightly.
	modelRequestBytes = 50_000
	agentToolCount    = 16
	// replyChunk is the text of one event of a stream.
	replyChunk = "The test fails because "
)

// formatModelReply returns the parts of a Messages response with chunkCount text chunks and the default usage.
func formatModelReply(chunkCount int, isStream bool) []string {
	reply := modeltest.Reply{Chunks: slices.Repeat([]string{replyChunk}, chunkCount), Usage: modeltest.DefaultReply.Usage}
	return modeltest.FormatBody(messagesPath, reply, isStream)
}

// formatAgentRequest returns a Messages request like that of a coding agent: a system prompt, tools with schemas, and a
// conversation of tool calls whose results are source code, with many escape sequences.
func formatAgentRequest(isStream bool) []byte {
	const (
		sentence   = "Read the relevant files before you edit them, and run the tests after each change. "
		sourceCode = "func parse(line string) error {\n\treturn fmt.Errorf(\"invalid line %q\", line)\n}\n"
		toolFormat = `{"name":"tool_%d","description":%q,"input_schema":{"type":"object","required":["path"],` +
			`"properties":{"path":{"type":"string","description":"The path of the file."},` +
			`"limit":{"type":"integer","description":"The maximum number of lines."}}}}`
		turnFormat = `,{"role":"assistant","content":[{"type":"text","text":%q},` +
			`{"type":"tool_use","id":"toolu_%d","name":"tool_0","input":{"path":"parser.go","limit":40}}]},` +
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_%[2]d","content":%q}]}`
	)
	tools := make([]string, agentToolCount)
	for index := range tools {
		tools[index] = fmt.Sprintf(toolFormat, index, strings.Repeat(sentence, 8))
	}
	body := fmt.Appendf(nil, `{"model":"large","max_tokens":8192,"stream":%t,`+
		`"system":[{"type":"text","text":%q,"cache_control":{"type":"ephemeral"}}],"tools":[%s],`+
		`"messages":[{"role":"user","content":%q}`,
		isStream, strings.Repeat(sentence, 120), strings.Join(tools, ","), formatGoal(0))
	for turnIndex := 0; len(body) < modelRequestBytes; turnIndex++ {
		body = fmt.Appendf(body, turnFormat, sentence, turnIndex, strings.Repeat(sourceCode, 10))
	}
	return append(body, "]}"...)
}

// startModelProvider starts a provider for the rest of the run, which calls writeReply for each request that has the
// key and a whole body. Unlike modeltest.Provider, it neither parses nor records a request.
func (r *benchmarkRun) startModelProvider(writeReply http.HandlerFunc) *httptest.Server {
	provider := httptest.NewServer(http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		byteCount, _ := io.Copy(io.Discard, request.Body)
		if byteCount < modelRequestBytes || request.Header.Get("X-Api-Key") != modeltest.Key {
			http.Error(writer, fmt.Sprintf("wrong key, or a body of only %d bytes", byteCount), http.StatusBadRequest)
			return
		}
		writeReply(writer, request)
	}))
	r.addCleanup(provider.Close)
	return provider
}

// newReplyHandler returns a handler that sends parts. It flushes each part of a stream, as a provider does.
func newReplyHandler(parts []string, isStream bool) http.HandlerFunc {
	return func(writer http.ResponseWriter, _ *http.Request) {
		if isStream {
			writeEvents(writer, parts...)
			return
		}
		writer.Header().Set("Content-Type", contentTypeJSON)
		writer.Header().Set("Content-Length", strconv.Itoa(len(parts[0])))
		_, _ = io.WriteString(writer, parts[0])
	}
}

// writeEvents sends each of parts as one chunk of an event stream.
func writeEvents(writer http.ResponseWriter, parts ...string) {
	writer.Header().Set("Content-Type", "text/event-stream")
	controller := http.NewResponseController(writer)
	for _, part := range parts {
		_, _ = io.WriteString(writer, part)
		_ = controller.Flush()
	}
}
