package middleware

import (
	"encoding/json"
	"net/http"
	"strconv"

	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// httpErrorsByCode maps the code of each reason to an HTTP status and an OAuth error code.
var httpErrorsByCode = map[connect.Code]struct {
	status     int
	oauthError string
}{
	connect.CodeUnauthenticated:    {http.StatusUnauthorized, "invalid_token"},
	connect.CodePermissionDenied:   {http.StatusForbidden, "access_denied"},
	connect.CodeFailedPrecondition: {http.StatusForbidden, "access_denied"},
	connect.CodeResourceExhausted:  {http.StatusTooManyRequests, "slow_down"},
	connect.CodeInvalidArgument:    {http.StatusBadRequest, "invalid_request"},
	connect.CodeNotFound:           {http.StatusNotFound, "not_found"},
	connect.CodeAlreadyExists:      {http.StatusConflict, "conflict"},
	connect.CodeUnavailable:        {http.StatusServiceUnavailable, "temporarily_unavailable"},
	connect.CodeInternal:           {http.StatusInternalServerError, "server_error"},
}

// RefusalJSON is the JSON form of a refusal, in an HTTP error or an MCP result.
type RefusalJSON struct {
	Message   string                        `json:"message"`
	Reason    string                        `json:"reason"`
	Also      []string                      `json:"also"`
	FixedBy   brokererrors.ResponsibleParty `json:"fixed_by"`
	Retryable bool                          `json:"retryable"`
	// FixCommand, FixURL and OperatorContact say how FixedBy can remove the cause.
	FixCommand      string `json:"fix_command,omitempty"`
	FixURL          string `json:"fix_url,omitempty"`
	OperatorContact string `json:"operator_contact,omitempty"`
	// Type and RetryAfterSeconds are the fields with which GitLab reports a rate limit.
	Type              string `json:"type,omitempty"`
	RetryAfterSeconds int    `json:"retry_after_seconds,omitempty"`
}

// NewRefusalJSON converts refusal to its JSON form.
func NewRefusalJSON(refusal *brokererrors.Refusal) RefusalJSON {
	converted := RefusalJSON{
		Message:           refusal.Error(),
		Reason:            refusal.Reason.String(),
		Also:              refusal.ListAdditionalReasons(),
		FixedBy:           refusal.GetResponsibleParty(),
		FixCommand:        refusal.GetFixCommand(),
		FixURL:            refusal.GetFixURL(),
		OperatorContact:   refusal.GetOperatorContact(),
		Retryable:         refusal.IsRetryable(),
		RetryAfterSeconds: int(refusal.RetryAfter.Seconds()),
	}
	if refusal.Reason == brokerv1.Reason_RATE_LIMITED {
		converted.Type = "rate_limited"
	}
	return converted
}

// GetHTTPStatus returns the HTTP status code of refusal.
func GetHTTPStatus(refusal *brokererrors.Refusal) int {
	return httpErrorsByCode[refusal.GetCode()].status
}

// WriteJSONRefusal is the RefusalWriter that sends RefusalJSON, with the challenge and the error fields of RFC 6750. It
// reports insufficient_scope only if a token with another scope would succeed, because clients then start a sign-in.
func WriteJSONRefusal(w http.ResponseWriter, _ *http.Request, caller *identity.Caller, refusal *brokererrors.Refusal) {
	httpError := httpErrorsByCode[refusal.GetCode()]
	switch {
	case refusal.Variant == brokererrors.VariantMissingToken:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case httpError.status == http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
	case refusal.Variant == brokererrors.VariantInsufficientScope:
		httpError.oauthError = "insufficient_scope"
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+string(getFullScope(caller))+`"`)
	}
	WriteOAuthError(w, httpError.status, httpError.oauthError, refusal)
}

// getFullScope returns the narrowest scope that permits every call in the protocol of caller, which may be nil.
func getFullScope(caller *identity.Caller) access.TokenScope {
	if caller != nil && caller.Source == access.SourceMCP {
		return access.ScopeMCP
	}
	return access.ScopeAPI
}

// WriteOAuthError sends refusal as RefusalJSON, with the HTTP status code status and the OAuth error code oauthError.
func WriteOAuthError(w http.ResponseWriter, status int, oauthError string, refusal *brokererrors.Refusal) {
	SetRetryAfter(w.Header(), refusal)
	WriteJSON(w, status, struct {
		Error       string `json:"error"`
		Description string `json:"error_description"`
		RefusalJSON
	}{oauthError, refusal.Error(), NewRefusalJSON(refusal)})
}

// WriteJSON sends body as a JSON response with the given status.
func WriteJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has disconnected
}

// SetRetryAfter sets the header Retry-After if refusal has a retry delay.
func SetRetryAfter(header http.Header, refusal *brokererrors.Refusal) {
	if refusal.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(refusal.RetryAfter.Seconds())))
	}
}
