package rpc

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/broker/internal/api/middleware"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// errorDomain is the domain of every ErrorInfo that the broker sends.
const errorDomain = "duo-session-broker"

var errorWriter = connecthttp.NewErrorWriter()

// ToConnectError converts refusal to an RPC error. Its details are an ErrorInfo, and a BadRequest and a RetryInfo where
// they apply.
func ToConnectError(refusal *brokererrors.Refusal) *connect.Error {
	info := &errdetails.ErrorInfo{Reason: refusal.Reason.String(), Domain: errorDomain, Metadata: buildMetadata(refusal)}
	// Without this, Connect derives the same JSON by decoding the detail and encoding it with protojson, which is slower.
	infoJSON, _ := json.Marshal(info) // cannot fail: info has only strings
	connectErr := addDetail(connect.NewError(refusal.GetCode(), refusal.Error()), info, infoJSON)
	if len(refusal.Violations) > 0 {
		badRequest := &errdetails.BadRequest{FieldViolations: mapSlice(refusal.Violations, toFieldViolation)}
		connectErr = addDetail(connectErr, badRequest, nil)
	}
	if refusal.RetryAfter > 0 {
		connectErr = addDetail(connectErr, &errdetails.RetryInfo{RetryDelay: durationpb.New(refusal.RetryAfter)}, nil)
	}
	return connectErr
}

// addDetail returns connectErr with message as a detail. debugJSON is the JSON form of message, or nil to let Connect
// derive it. A message that contains invalid UTF-8 cannot be encoded, and is omitted.
func addDetail(connectErr *connect.Error, message proto.Message, debugJSON []byte) *connect.Error {
	detail, err := connectproto.NewErrorDetail(message)
	if err != nil {
		return connectErr
	}
	detail.Debug = debugJSON
	return connectErr.WithDetail(detail)
}

func buildMetadata(refusal *brokererrors.Refusal) map[string]string {
	metadata := map[string]string{
		"fixed_by":  string(refusal.GetResponsibleParty()),
		"retryable": strconv.FormatBool(refusal.IsRetryable()),
	}
	if additionalReasons := refusal.ListAdditionalReasons(); len(additionalReasons) > 0 {
		metadata["also"] = strings.Join(additionalReasons, ",")
	}
	addIfSet := func(key, value string) {
		if value != "" {
			metadata[key] = value
		}
	}
	addIfSet("fix_command", refusal.GetFixCommand())
	addIfSet("fix_url", refusal.GetFixURL())
	addIfSet("operator_contact", refusal.GetOperatorContact())
	for _, entry := range refusal.ListMetadata() {
		metadata[entry.Key] = entry.Value
	}
	return metadata
}

func toFieldViolation(violation brokererrors.Violation) *errdetails.BadRequest_FieldViolation {
	return &errdetails.BadRequest_FieldViolation{Field: violation.Field, Description: violation.Rule}
}

// writeRefusal sends refusal in the RPC protocol of r, for a request that did not reach Connect.
func writeRefusal(w http.ResponseWriter, r *http.Request, _ *identity.Caller, refusal *brokererrors.Refusal) {
	middleware.SetRetryAfter(w.Header(), refusal)
	_ = errorWriter.Write(w, r, ToConnectError(refusal)) // fails only if the client has disconnected
}

// writeStartRefusal is writeRefusal for StartSession. It tells a caller that was refused for load that nothing started.
func writeStartRefusal(w http.ResponseWriter, r *http.Request, caller *identity.Caller, refusal *brokererrors.Refusal) {
	if refusal.Variant == brokererrors.VariantOverloaded {
		refusal = brokererrors.WithRequestNotDecoded(refusal)
	}
	writeRefusal(w, r, caller, refusal)
}
