package modelproxy

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"strconv"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

// errorTypesByStatus has the error types of Anthropic's API. OpenAI's clients accept any type.
var errorTypesByStatus = map[int]string{
	http.StatusBadRequest:            "invalid_request_error",
	http.StatusUnauthorized:          "authentication_error",
	http.StatusPaymentRequired:       "billing_error",
	http.StatusForbidden:             "permission_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
}

// errorBody is an error in the format of either API.
type errorBody struct {
	// Type is "error" for Anthropic's API and for the event of a stream.
	Type  string `json:"type,omitempty"`
	Error struct {
		Type    string `json:"type"`
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

func newErrorBody(status int, refusal *brokererrors.Refusal) errorBody {
	var body errorBody
	body.Error.Code, body.Error.Message = refusal.Reason.String(), refusal.Error()
	body.Error.Type = "api_error"
	if errorType, found := errorTypesByStatus[status]; found {
		body.Error.Type = errorType
	}
	return body
}

func (b errorBody) encode() []byte {
	encoded, _ := json.Marshal(b, jsontext.AllowInvalidUTF8(true)) // Encoding strings cannot fail.
	return encoded
}

// WriteRefusal sends refusal in the error format of the API that r calls. It uses defaultStatus unless agents handle
// another status better.
func WriteRefusal(w http.ResponseWriter, r *http.Request, defaultStatus int, refusal *brokererrors.Refusal) {
	status := defaultStatus
	if refusal.Reason == brokerv1.Reason_BUDGET_EXCEEDED {
		status = http.StatusPaymentRequired // Agents retry a 429, and do not show its message.
	}
	if isBodyTooLarge(refusal) {
		status = http.StatusRequestEntityTooLarge
	}
	body := newErrorBody(status, refusal)
	if guessAPI(r) == access.ModelAPIAnthropic {
		body.Type = "error"
	}
	shouldRetry := refusal.IsRetryable() && refusal.Variant != brokererrors.VariantMisconfigured
	w.Header().Set("X-Should-Retry", strconv.FormatBool(shouldRetry))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body.encode())
}

// encodeErrorEvent returns the server-sent event that ends a stream with refusal. It first terminates any event that
// was interrupted.
func encodeErrorEvent(refusal *brokererrors.Refusal) []byte {
	body := newErrorBody(http.StatusForbidden, refusal)
	body.Type = "error"
	return []byte("\n\nevent: error\ndata: " + string(body.encode()) + "\n\n")
}
