// Package modelsdk tests the model gateway with the providers' official Go SDKs. It is a package of its own, because
// they take long to compile.
package modelsdk

import (
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v4"
	openaioption "github.com/openai/openai-go/v4/option"
	"github.com/openai/openai-go/v4/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/gateway/modelproxy/modeltest"
)

func TestMain(m *testing.M) { brokertest.RunTests(m) }

func TestModelGateway_ServesAnthropicSDK(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	run := fixture.StartRun("developer")
	sdk := anthropic.NewClient(anthropicoption.WithoutEnvironmentDefaults(),
		anthropicoption.WithBaseURL(fixture.URL+"/models/anthropic"), anthropicoption.WithAPIKey(run.Token))
	messages := []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))}
	params := anthropic.MessageNewParams{Model: "large-1", MaxTokens: 1000, Messages: messages}

	message, err := sdk.Messages.New(t.Context(), params)
	require.NoError(t, err)
	assert.Equal(t, brokertest.DefaultReplyText, message.Content[0].Text)

	var streamed anthropic.Message
	stream := sdk.Messages.NewStreaming(t.Context(), params)
	for stream.Next() {
		require.NoError(t, streamed.Accumulate(stream.Current()))
	}
	require.NoError(t, stream.Err())
	assert.Equal(t, brokertest.DefaultReplyText, streamed.Content[0].Text)

	count, err := sdk.Messages.CountTokens(
		t.Context(),
		anthropic.MessageCountTokensParams{Model: "large-1", Messages: messages},
	)
	require.NoError(t, err)
	assert.Equal(t, modeltest.DefaultReply.Usage.Input, count.InputTokens)
	fixture.AssertChargedReplies(run.SessionID, 2)

	params.Model = "unpriced"
	_, err = sdk.Messages.New(t.Context(), params)
	require.ErrorAs(t, err, new(*anthropic.Error))
	assert.ErrorContains(t, err, "403 The model unpriced has no price")
}

func TestModelGateway_ServesOpenAISDK(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	fixture.ApplySetup(brokertest.BuildModelFlowSetup("model_provider: openai"))
	run := fixture.StartRun("developer")
	options := []openaioption.RequestOption{
		openaioption.WithBaseURL(fixture.URL + "/models/openai/v1"), openaioption.WithAPIKey(run.Token),
		openaioption.WithUnsafeAllowHTTP(),
	}
	responseService, chatService := responses.NewResponseService(options...), openai.NewChatCompletionService(options...)

	params := responses.ResponseNewParams{
		Model: "large-1",
		Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hi")},
	}
	response, err := responseService.New(t.Context(), params)
	require.NoError(t, err)
	assert.Equal(t, brokertest.DefaultReplyText, response.OutputText())

	streamedText := ""
	responseStream := responseService.NewStreaming(t.Context(), params)
	for responseStream.Next() {
		streamedText += responseStream.Current().Delta
	}
	require.NoError(t, responseStream.Err())
	assert.Equal(t, brokertest.DefaultReplyText, streamedText)

	compaction, err := responseService.Compact(t.Context(), responses.ResponseCompactParams{Model: "large-1"})
	require.NoError(t, err)
	assert.Len(t, compaction.Output, 1)

	chatParams := openai.ChatCompletionNewParams{
		Model:    "large-1",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hi")},
	}
	completion, err := chatService.New(t.Context(), chatParams)
	require.NoError(t, err)
	assert.Equal(t, brokertest.DefaultReplyText, completion.Choices[0].Message.Content)

	var streamed openai.ChatCompletionAccumulator
	chatStream := chatService.NewStreaming(t.Context(), chatParams)
	for chatStream.Next() {
		streamed.AddChunk(chatStream.Current())
	}
	require.NoError(t, chatStream.Err())
	assert.Equal(t, brokertest.DefaultReplyText, streamed.Choices[0].Message.Content)
	fixture.AssertChargedReplies(run.SessionID, 5)

	chatParams.Model = "unpriced"
	_, err = chatService.New(t.Context(), chatParams)
	var apiErr *openai.Error
	require.ErrorAs(t, err, &apiErr)
	assert.Equal(t, brokerv1.Reason_MODEL_NOT_ALLOWED.String(), apiErr.Code)
	assert.Contains(t, apiErr.Message, "large*")
}
