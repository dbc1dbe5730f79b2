package orbittest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
)

// ownerLevel is the access level that an admin has in the whole organization.
const ownerLevel = 50

var (
	queryTypes = []string{"traversal", "aggregation", "path_finding", "neighbors"}
	// unmeteredSourceTypes consume no credits. Orbit treats an unknown source type as "rest", which is metered.
	unmeteredSourceTypes = []string{"frontend", "dws", "core", "code_intelligence"}
	traversalPathPattern = regexp.MustCompile(`^(\d+/)+$`)
)

// executeQuery implements ExecuteQuery.
func (o *Orbit) executeQuery(_ any, stream grpc.ServerStream) error {
	o.openStreamCount.Add(1)
	defer o.openStreamCount.Add(-1)
	faults := o.getFaults()
	claims, err := o.beginRPC(stream.Context(), faults)
	if err != nil {
		return err
	}
	if faults.InvalidResponse {
		return stream.SendMsg(invalidResponse)
	}
	var firstMessage orbitv1.ExecuteQueryMessage
	if err := stream.RecvMsg(&firstMessage); err != nil || firstMessage.GetRequest() == nil {
		return status.Error(codes.InvalidArgument, "the first message must be a request")
	}
	request := firstMessage.GetRequest()
	o.recordCall(Call{Command: queryCommand, Arguments: request.GetQuery(), Claims: claims})
	if err := checkCredits(claims, faults); err != nil {
		return err
	}
	return o.respondToQuery(stream, request, claims, faults)
}

// respondToQuery validates request, performs the redaction, and sends the result or an error message on stream.
func (o *Orbit) respondToQuery(
	stream grpc.ServerStream, request *orbitv1.ExecuteQueryRequest, claims Claims, faults Faults,
) error {
	paths, hasValidPaths := getSearchPaths(claims)
	var query struct {
		Type string `json:"query_type"`
	}
	decodeErr := json.Unmarshal([]byte(request.GetQuery()), &query)
	switch {
	case !hasValidPaths:
		return sendError(stream, "security_error", "The security context is not valid")
	case decodeErr != nil || !slices.Contains(queryTypes, query.Type):
		return sendError(stream, "compile_error", "query_type must be one of "+strings.Join(queryTypes, ", "))
	case faults.QueryError != "":
		return sendError(stream, faults.QueryError, "The query failed")
	}

	rows := o.listRowsInPaths(paths)
	authorizations, err := requestAuthorizations(stream, listResourcesToAuthorize(rows))
	if err != nil {
		return sendError(stream, "authorization_error", "Authorization failed")
	}
	if err := waitForDelay(stream.Context(), faults.ResultDelay); err != nil {
		return err
	}
	if faults.NoResult {
		return nil
	}
	return sendResult(stream, request.GetFormat(), query.Type, listAuthorizedTexts(rows, authorizations))
}

// checkCredits rejects a metered query if claims has no realm, or if faults.CreditsExhausted is set.
func checkCredits(claims Claims, faults Faults) error {
	switch {
	case slices.Contains(unmeteredSourceTypes, claims.SourceType):
		return nil
	case claims.Realm == "":
		return status.Error(codes.Internal, "a metered query requires the claim realm")
	case !faults.CreditsExhausted:
		return nil
	}
	exhaustedStatus, err := status.New(codes.ResourceExhausted, "out of credits").
		WithDetails(&errdetails.ErrorInfo{Reason: "GITLAB_CREDITS_EXHAUSTED", Domain: "BILLING"})
	if err != nil {
		return err
	}
	return exhaustedStatus.Err()
}

// getSearchPaths returns the paths to which claims restricts a query. isValid is false if claims allows no query.
func getSearchPaths(claims Claims) (paths []GroupPath, isValid bool) {
	paths = claims.Paths
	if claims.Admin {
		paths = []GroupPath{{Path: strconv.FormatInt(claims.OrganizationID, 10) + "/", Levels: []int32{ownerLevel}}}
	}
	hasMalformedPath := slices.ContainsFunc(paths, func(path GroupPath) bool {
		return !traversalPathPattern.MatchString(path.Path) || len(path.Levels) == 0
	})
	return paths, claims.OrganizationID != 0 && len(paths) > 0 && !hasMalformedPath
}

// requestAuthorizations sends a redaction request for resources on stream, and returns the authorizations in the
// response. It sends nothing if resources is empty.
func requestAuthorizations(
	stream grpc.ServerStream, resources []*orbitv1.ResourceToAuthorize,
) ([]*orbitv1.ResourceAuthorization, error) {
	if len(resources) == 0 {
		return []*orbitv1.ResourceAuthorization{}, nil
	}
	required := &orbitv1.RedactionRequired{ResultId: rand.Text(), Resources: resources}
	exchange := &orbitv1.RedactionExchange{Content: &orbitv1.RedactionExchange_Required{Required: required}}
	requestMessage := &orbitv1.ExecuteQueryMessage{Content: &orbitv1.ExecuteQueryMessage_Redaction{Redaction: exchange}}
	if err := stream.SendMsg(requestMessage); err != nil {
		return nil, err
	}
	var responseMessage orbitv1.ExecuteQueryMessage
	if err := stream.RecvMsg(&responseMessage); err != nil {
		return nil, err
	}
	response := responseMessage.GetRedaction().GetResponse()
	if response.GetResultId() != required.GetResultId() {
		return nil, fmt.Errorf("result_id is %q, expected %q", response.GetResultId(), required.GetResultId())
	}
	return response.GetAuthorizations(), nil
}

// sendError sends an error message with code and message. As in Orbit, the stream then ends with the status OK.
func sendError(stream grpc.ServerStream, code, message string) error {
	queryError := &orbitv1.ExecuteQueryError{Code: code, Message: message}
	return stream.SendMsg(&orbitv1.ExecuteQueryMessage{Content: &orbitv1.ExecuteQueryMessage_Error{Error: queryError}})
}

// sendResult sends rowTexts as the result of a query of queryType, in the given format.
func sendResult(stream grpc.ServerStream, format orbitv1.ResponseFormat, queryType string, rowTexts []string) error {
	metadata := &orbitv1.QueryMetadata{QueryType: queryType, RowCount: int32(len(rowTexts))}
	result := &orbitv1.ExecuteQueryResult{Metadata: metadata}
	if format == orbitv1.ResponseFormat_RESPONSE_FORMAT_LLM {
		result.Content = &orbitv1.ExecuteQueryResult_FormattedText{FormattedText: strings.Join(rowTexts, "\n")}
	} else {
		resultJSON, err := json.Marshal(map[string][]string{"rows": rowTexts})
		if err != nil {
			return err
		}
		result.Content = &orbitv1.ExecuteQueryResult_ResultJson{ResultJson: string(resultJSON)}
	}
	return stream.SendMsg(&orbitv1.ExecuteQueryMessage{Content: &orbitv1.ExecuteQueryMessage_Result{Result: result}})
}
