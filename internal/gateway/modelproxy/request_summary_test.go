package modelproxy

import (
	"bytes"
	"encoding/json"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
)

func mustSummarize(t *testing.T, members string) *requestSummary {
	t.Helper()
	summary, err := summarizeRequest([]byte(`{"model":"large",` + members + `}`))
	require.NoError(t, err, members)
	return summary
}

func TestSummarizeRequest_FindsNetworkFeatures(t *testing.T) {
	t.Parallel()
	for members, expected := range map[string]string{
		`"tools":[{"name":"a"},{"type":"web_search_20250305"}]`:                    "web_search_20250305",
		`"\u0074ools":[{"\u0074ype":"web_fetch_20250910"}]`:                        "web_fetch_20250910",
		`"tools":[{"type":"future_tool"}]`:                                         "future_tool",
		`"input":[{"type":"additional_tools","tools":[{"type":"mcp"}]}]`:           `"mcp"`,
		`"tools":[{"type":"namespace","tools":[{"type":"web_search"}]}]`:           "web_search",
		`"tools":[{"type":"shell","environment":{"type":"container_auto"}}]`:       "shell",
		`"mcp_servers":[{"url":"https://example.com"}]`:                            "mcp_servers",
		`"web_search_options":{}`:                                                  "web_search_options",
		`"messages":[{"content":[{"source":{"url":"https://example.com"}}]}]`:      "URL",
		`"messages":[{"content":[{"image_url":{"url":"https://example.com"}}]}]`:   "URL",
		`"input":[{"content":[{"type":"input_file","file_url":"//example.com"}]}]`: "URL",
	} {
		assert.Contains(t, mustSummarize(t, members).networkFeature, expected, members)
	}
}

func TestSummarizeRequest_AcceptsToolsAndDataOfTheAgent(t *testing.T) {
	t.Parallel()
	for _, members := range []string{
		`"tools":[{"type":"bash_20250124"},{"type":"custom"},{"type":"tool_search_tool_regex_20251119"}]`,
		`"tools":[{"type":"shell","environment":{"type":"local"}},{"type":"function","function":{"name":"web_search"}}]`,
		`"tools":[{"name":"a","input_schema":{"properties":{"tools":{"type":"array"},"image_url":{"type":"string"}}}}]`,
		`"messages":[{"content":[{"type":"tool_use","input":{"source":{"url":"https://example.com"}}}]}]`,
		`"input":[{"content":[{"type":"input_image","image_url":"data:image/png;base64,AAAA"}]}]`,
		`"mcp_servers":[ ],"web_search_options":null,"background":false,"max_tokens":null,"stream":null`,
		`"system":"an unpaired surrogate: \ud83d"`,
	} {
		assert.Empty(t, mustSummarize(t, members).networkFeature, members)
	}
}

func TestSummarizeRequest_RefusesAmbiguousBodies(t *testing.T) {
	t.Parallel()
	for _, body := range []string{
		``, `[]`, `{}`, `{"model":""}`, `{"model":1}`, `{"model":"a\u0000"}`, `{"model":"a"`, `{"model":"a"}{"model":"b"}`,
		`{"model":"cheap","model":"expensive"}`, `{"model":"a","tools":[{"type":"custom","type":"mcp"}]}`,
		`{"model":"a","max_tokens":"100000"}`, `{"model":"a","stream":"true"}`, `{"model":"a","background":true}`,
		`{"model":"a","input":` + strings.Repeat("[", 20_000) + `}`,
	} {
		_, err := summarizeRequest([]byte(body))
		require.Error(t, err, "%.80s", body)
	}
}

func TestRequestSummary_BoundsTokens(t *testing.T) {
	t.Parallel()
	for members, expectedOutput := range map[string]int64{
		`"stream":true`:                             defaultMaxOutputTokens,
		`"max_tokens":-1`:                           defaultMaxOutputTokens,
		`"max_output_tokens":100`:                   100,
		`"max_tokens":1,"max_completion_tokens":50`: 50,
		`"max_tokens":100,"n":3`:                    300,
		`"max_tokens":1e30,"n":1e30`:                access.MaxTokenCount,
	} {
		assert.Equal(t, expectedOutput, mustSummarize(t, members).getMaxTokens().Output, members)
	}
	for members, expectedMinimum := range map[string]int64{
		`"system":"` + strings.Repeat("a", 10_000) + `"`:           10_000,
		`"messages":[{"source":{"media_type":"image/png"}}]`:       maxImageTokens,
		`"messages":[{"source":{"media_type":"application/pdf"}}]`: maxContextTokens,
		`"previous_response_id":"resp_1"`:                          maxContextTokens,
	} {
		actual := mustSummarize(t, members).getMaxTokens().Input
		assert.InDelta(t, expectedMinimum+2500, actual, 2500, "%.80s", members)
	}
}

func TestRequestSummary_RequestsStreamUsage(t *testing.T) {
	t.Parallel()
	for body, expected := range map[string]string{
		` { "model": "a" }`:                    ` {"stream_options":{"include_usage":true}, "model": "a" }`,
		`{"model":"a","stream_options": null}`: `{"model":"a","stream_options": {"include_usage":true}}`,
		`{"stream_options":{"x":1.0,"include_usage":false} ,"model":"a"}`: `{"stream_options":` +
			`{"include_usage":true,"x":1.0} ,"model":"a"}`,
		`{"model":"a","stream_options":{ "include_usage":true }}`: `{"model":"a","stream_options":{ "include_usage":true }}`,
	} {
		summary, err := summarizeRequest([]byte(body))
		require.NoError(t, err)
		actual, err := summary.requestStreamUsage([]byte(body))
		require.NoError(t, err)
		assert.Equal(t, expected, string(actual))
	}
}

func FuzzSummarizeRequest(f *testing.F) {
	f.Add(`{"model":"a","stream":true,"stream_options":{"x":[1]},"tools":[{"type":"mcp"}],"max_tokens":5}`)
	f.Fuzz(func(t *testing.T, body string) {
		summary, err := summarizeRequest([]byte(body))
		if err != nil {
			return
		}
		require.True(t, json.Valid([]byte(body)))
		if edited, err := summary.requestStreamUsage([]byte(body)); err == nil {
			editedSummary, err := summarizeRequest(edited)
			require.NoError(t, err)
			assert.Equal(t, summary.model, editedSummary.model)
		}
	})
}

// The summary lives as long as the response, and the body no longer counts toward maxBufferedBytes by then.
func TestSummarizeRequest_DoesNotRetainBody(t *testing.T) {
	body := bytes.Clone([]byte(`{"model":"large","system":"a prompt that is larger than a tiny allocation"}`))
	bodyPointer := weak.Make(&body[0])
	summary, err := summarizeRequest(body)
	require.NoError(t, err)

	runtime.GC()

	assert.Nil(t, bodyPointer.Value())
	assert.Equal(t, "large", summary.model)
}
