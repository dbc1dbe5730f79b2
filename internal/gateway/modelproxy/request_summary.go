package modelproxy

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

const (
	// defaultMaxOutputTokens is assumed for a request that states no limit.
	defaultMaxOutputTokens = 128_000
	// maxContextTokens is assumed as the input of a request to which the provider adds content.
	maxContextTokens = 1_000_000
	// maxImageTokens is the most that one image costs, however small its encoding is.
	maxImageTokens = 50_000
	maxChoices     = 128
)

var (
	modelNamePattern = regexp.MustCompile(`^[[:graph:]]{1,200}$`)
	// clientToolPattern matches the types of the tools that the agent itself executes, and of the provider's tool search.
	// Any other type, including one that a provider adds later, counts as network access.
	clientToolPattern = regexp.MustCompile(
		`^(custom|function|namespace|shell|local_shell|apply_patch|(bash|text_editor|memory)_\d+|` +
			`(computer|tool_search)(_\w+)?)$`)
	// opaqueKeys hold the agent's own data, in which keys such as "tools" and "url" mean nothing to the provider.
	opaqueKeys = []string{"input_schema", "input_examples", "parameters", "schema", "metadata", "client_metadata"}
	// storedContentKeys refer to content that the provider has stored, and adds to the input.
	storedContentKeys = []string{"previous_response_id", "conversation", "prompt", "file_id", "container"}
	// externalInputTypes are the parts of a message that can have far more tokens than bytes, such as a PDF file.
	externalInputTypes = []string{"item_reference", "input_file", "file"}
)

// requestSummary is what the gateway must know about the body of a request.
type requestSummary struct {
	bodyBytes       int64
	model           string
	isStream        bool
	isBackground    bool
	maxOutputTokens int64
	choiceCount     int64
	imageCount      int64
	// networkFeature describes the first feature that makes the provider reach the network, or is empty.
	networkFeature string
	// hasExternalInput reports that the input may have more tokens than the body has bytes.
	hasExternalInput bool
	// streamOptionsStart and streamOptionsEnd delimit the value of stream_options. They are 0 if the body has none.
	streamOptionsStart, streamOptionsEnd int64
}

// summarizeRequest reads body in one pass. It refuses duplicate keys, which the provider might resolve differently.
func summarizeRequest(body []byte) (*requestSummary, error) {
	scanner := requestScanner{decoder: jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true))}
	scanner.summary.bodyBytes = int64(len(body))
	if scanner.decoder.PeekKind() != '{' {
		return nil, brokererrors.NewInvalidField("body", "must be a JSON object")
	}
	err := scanner.scanObject(scanner.scanTopLevelMember)
	if err == nil && len(bytes.TrimSpace(body[scanner.decoder.InputOffset():])) > 0 {
		err = errors.New("unexpected data after the object")
	}
	if err != nil {
		// The error is not quoted, because it may contain a part of a prompt.
		problem := fmt.Sprintf("has invalid JSON, a duplicate key or a value of the wrong type near byte %d",
			scanner.decoder.InputOffset())
		return nil, brokererrors.NewInvalidField("body", problem)
	}
	summary := scanner.summary // A pointer into scanner would keep body in memory until the response has ended.
	return &summary, summary.validate()
}

func (s *requestSummary) validate() error {
	if !modelNamePattern.MatchString(s.model) {
		return brokererrors.NewInvalidField("model", "must be the name of a model, of at most 200 ASCII characters")
	}
	if s.isBackground {
		return brokererrors.NewForbiddenRequest("request a background response, whose usage the broker cannot read")
	}
	return nil
}

// getMaxTokens returns the upper bounds of the input and the output of the request. A token has at least one byte.
func (s *requestSummary) getMaxTokens() access.TokenCounts {
	// The provider adds a system prompt for tools, and markers around each message.
	const addedInputTokens = 4096
	tokens := access.TokenCounts{
		Input:  s.bodyBytes + addedInputTokens + min(s.imageCount*maxImageTokens, maxContextTokens),
		Output: min(cmp.Or(s.maxOutputTokens, defaultMaxOutputTokens), access.MaxTokenCount) * max(s.choiceCount, 1),
	}
	if s.hasExternalInput || s.networkFeature != "" {
		tokens.Input = max(tokens.Input, maxContextTokens)
	}
	return tokens.Clamp()
}

// requestStreamUsage returns body with stream_options.include_usage set to true, and every other byte unchanged.
func (s *requestSummary) requestStreamUsage(body []byte) ([]byte, error) {
	if s.streamOptionsEnd == 0 {
		insertIndex := bytes.IndexByte(body, '{') + 1
		return slices.Concat(
			body[:insertIndex],
			[]byte(`"stream_options":{"include_usage":true},`),
			body[insertIndex:],
		), nil
	}
	var options struct {
		IncludeUsage bool           `json:"include_usage"`
		Others       jsontext.Value `json:",embed"`
	}
	if err := json.Unmarshal(body[s.streamOptionsStart:s.streamOptionsEnd], &options); err != nil {
		return nil, brokererrors.NewInvalidField("stream_options", "must be an object whose include_usage is a boolean")
	}
	if options.IncludeUsage {
		return body, nil
	}
	options.IncludeUsage = true
	encoded, err := json.Marshal(options)
	return slices.Concat(body[:s.streamOptionsStart], encoded, body[s.streamOptionsEnd:]), err
}

// requestScanner fills summary from the tokens of decoder.
type requestScanner struct {
	decoder *jsontext.Decoder
	summary requestSummary
}

// scanObject reads an object, and calls scanMember to read the value of each key.
func (s *requestScanner) scanObject(scanMember func(key string) error) error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	for {
		token, err := s.decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		if err := scanMember(token.String()); err != nil {
			return err
		}
	}
}

func (s *requestScanner) scanTopLevelMember(key string) error {
	summary := &s.summary
	switch key {
	case "model":
		err := json.UnmarshalDecode(s.decoder, &summary.model)
		if strings.Contains(summary.model, "-search") || strings.HasSuffix(summary.model, ":online") {
			s.noteNetworkFeature("a model with built-in web search")
		}
		return err
	case "stream":
		return json.UnmarshalDecode(s.decoder, &summary.isStream)
	case "background":
		return json.UnmarshalDecode(s.decoder, &summary.isBackground)
	case "max_tokens", "max_output_tokens", "max_completion_tokens":
		return s.scanLimit(&summary.maxOutputTokens, access.MaxTokenCount)
	case "n":
		return s.scanLimit(&summary.choiceCount, maxChoices)
	case "stream_options":
		value, err := s.decoder.ReadValue()
		summary.streamOptionsEnd = s.decoder.InputOffset()
		summary.streamOptionsStart = summary.streamOptionsEnd - int64(len(value))
		return err
	case "mcp_servers", "web_search_options":
		value, err := s.decoder.ReadValue()
		if text := strings.Join(strings.Fields(string(value)), ""); text != "null" && text != "[]" {
			s.noteNetworkFeature(key)
		}
		return err
	}
	return s.scanValue("", key)
}

// scanLimit reads a number or null, and raises limit to that number, up to maxLimit.
func (s *requestScanner) scanLimit(limit *int64, maxLimit float64) error {
	var value float64
	err := json.UnmarshalDecode(s.decoder, &value)
	*limit = max(*limit, int64(min(max(value, 0), maxLimit)))
	return err
}

// scanValue reads the value of key, in an object that is the value of parentKey or an element of it. parentKey is empty
// at the top level. Tools and URLs can be at any depth: in messages, and in the items that load more tools.
func (s *requestScanner) scanValue(parentKey, key string) error {
	kind := s.decoder.PeekKind()
	if kind != 'n' && slices.Contains(storedContentKeys, key) {
		s.summary.hasExternalInput = true
	}
	isToolCallInput := key == "input" && parentKey != ""
	switch {
	case isToolCallInput || slices.Contains(opaqueKeys, key):
		return s.decoder.SkipValue()
	case kind == '{':
		return s.scanObject(func(childKey string) error { return s.scanValue(key, childKey) })
	case kind == '[':
		return s.scanArray(parentKey, key)
	case kind == '"' && (key == "type" || key == "media_type" || strings.HasSuffix(key, "url")):
		token, err := s.decoder.ReadToken()
		if err == nil {
			s.inspectString(parentKey, key, token.String())
		}
		return err
	}
	return s.decoder.SkipValue()
}

func (s *requestScanner) scanArray(parentKey, key string) error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	for s.decoder.PeekKind() != ']' {
		if err := s.scanValue(parentKey, key); err != nil {
			return err
		}
	}
	_, err := s.decoder.ReadToken()
	return err
}

// inspectString notes what the string value of key, under parentKey, makes the provider do.
func (s *requestScanner) inspectString(parentKey, key, value string) {
	isContentURL := key == "image_url" || key == "file_url" ||
		(key == "url" && (parentKey == "source" || parentKey == "image_url"))
	switch {
	case key == "type" && parentKey == "tools" && !clientToolPattern.MatchString(value):
		s.noteNetworkFeature(fmt.Sprintf("a tool of the type %.64q", value))
	case key == "type" && parentKey == "environment" && value != "local":
		s.noteNetworkFeature("a shell that the provider hosts")
	case isContentURL && !strings.HasPrefix(value, "data:"):
		s.noteNetworkFeature("an image or a file that is given by its URL")
	case isContentURL, key == "media_type" && strings.HasPrefix(value, "image/"):
		s.summary.imageCount++
	case key == "media_type", key == "type" && slices.Contains(externalInputTypes, value):
		s.summary.hasExternalInput = true
	}
}

func (s *requestScanner) noteNetworkFeature(description string) {
	s.summary.networkFeature = cmp.Or(s.summary.networkFeature, description)
}
