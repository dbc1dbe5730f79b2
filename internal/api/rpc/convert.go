package rpc

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/session"
	"example.com/broker/internal/tool"
)

// enumMapping converts between a proto enum and a domain type: SESSION_STATUS_IDLE corresponds to "idle".
type enumMapping[Proto ~int32, Domain ~string] struct {
	toProto  map[Domain]Proto
	toDomain map[Proto]Domain
}

// newEnumMapping derives the mapping from names, the generated name table of the enum, whose entries begin with prefix.
func newEnumMapping[Proto ~int32, Domain ~string](prefix string, names map[int32]string) enumMapping[Proto, Domain] {
	mapping := enumMapping[Proto, Domain]{toProto: map[Domain]Proto{}, toDomain: map[Proto]Domain{}}
	for number, name := range names {
		if number == 0 { // UNSPECIFIED
			continue
		}
		value := Domain(strings.ToLower(strings.TrimPrefix(name, prefix)))
		mapping.toProto[value], mapping.toDomain[Proto(number)] = Proto(number), value
	}
	return mapping
}

var (
	statuses   = newEnumMapping[brokerv1.SessionStatus, session.Status]("SESSION_STATUS_", brokerv1.SessionStatus_name)
	runners    = newEnumMapping[brokerv1.Runner, access.Runner]("RUNNER_", brokerv1.Runner_name)
	sources    = newEnumMapping[brokerv1.Source, access.Source]("SOURCE_", brokerv1.Source_name)
	endReasons = newEnumMapping[brokerv1.EndReason, session.EndReason]("END_REASON_", brokerv1.EndReason_name)
)

// mapSlice returns the result of convert for each of items.
func mapSlice[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// toProtoSession converts s. publicURL is the base of its web URL.
func toProtoSession(s *session.Session, publicURL string) *brokerv1.Session {
	message := &brokerv1.Session{
		Id:             s.ID,
		Status:         statuses.toProto[s.Status],
		ProjectId:      s.Project.ID,
		ProjectPath:    s.Project.Path,
		Flow:           s.Flow.Name,
		FlowVersion:    s.Flow.Version,
		Runner:         runners.toProto[s.Runner],
		Goal:           s.Goal,
		RequestId:      s.RequestID,
		Owner:          toProtoPrincipal(s.Owner.ID, s.Owner.Username),
		ServiceAccount: toProtoPrincipal(s.ServiceAccount.ID, s.ServiceAccount.Username),
		StartedBy:      s.StartedBy,
		Source:         sources.toProto[s.Source],
		Message:        s.Message,
		Artifacts:      mapSlice(s.Artifacts, toProtoArtifact),
		EndReason:      endReasons.toProto[s.EndReason],
		Retryable:      s.IsRetryable(),
		JobUrl:         s.JobURL,
		StatusDetail:   s.Wait.Detail,
		CreateTime:     toProtoTimestamp(&s.CreatedAt),
		UpdateTime:     toProtoTimestamp(&s.UpdatedAt),
		EndTime:        toProtoTimestamp(s.EndedAt),
	}
	if s.Usage != (session.Usage{}) {
		message.Usage = toProtoUsage(s.Usage.Tokens, s.Usage.Cost)
	}
	if s.ID != 0 {
		message.WebUrl = session.FormatWebURL(publicURL, s.ID)
	}
	if s.Pending != nil {
		message.Pending = &brokerv1.Pending{Id: s.Pending.ID, Tool: s.Pending.Tool, Arguments: s.Pending.Arguments}
	}
	return message
}

func toProtoArtifact(artifact session.Artifact) *brokerv1.Artifact {
	return &brokerv1.Artifact{Kind: artifact.Kind, Title: artifact.Title, Url: artifact.URL}
}

func fromProtoArtifact(artifact *brokerv1.Artifact) session.Artifact {
	return session.Artifact{Kind: artifact.Kind, Title: artifact.Title, URL: artifact.Url}
}

func toProtoExchange(exchange session.Exchange) *brokerv1.Exchange {
	return &brokerv1.Exchange{
		Status: statuses.toProto[exchange.Status], Question: exchange.Question,
		Approved: exchange.Approved, Answer: exchange.Answer,
	}
}

// toProtoPrincipal returns nil if id is 0.
func toProtoUsage(tokens access.TokenCounts, cost access.Microusd) *brokerv1.Usage {
	return &brokerv1.Usage{
		InputTokens:      tokens.Input,
		CacheReadTokens:  tokens.CacheRead,
		CacheWriteTokens: tokens.CacheWrite,
		OutputTokens:     tokens.Output,
		CostMicrousd:     int64(cost),
	}
}

func toProtoPrincipal(id int64, username string) *brokerv1.Principal {
	if id == 0 {
		return nil
	}
	return &brokerv1.Principal{Id: id, Username: username}
}

// toProtoCredentials returns nil if credentials is nil.
func toProtoCredentials(credentials *identity.Credentials) *brokerv1.Credentials {
	if credentials == nil {
		return nil
	}
	return &brokerv1.Credentials{
		Token:        credentials.Token,
		ExpireTime:   timestamppb.New(credentials.ExpiresAt),
		GitAuthor:    &brokerv1.GitIdentity{Name: credentials.Author.Name, Email: credentials.Author.Email},
		GitCommitter: &brokerv1.GitIdentity{Name: credentials.Committer.Name, Email: credentials.Committer.Email},
	}
}

func toProtoFlow(evaluation access.FlowEvaluation) *brokerv1.Flow {
	getReason := func(refusal *brokererrors.Refusal) brokerv1.Reason { return refusal.Reason }
	return &brokerv1.Flow{
		ConsumerId:  evaluation.Consumer.ID,
		FlowId:      evaluation.Flow.ID,
		Name:        evaluation.Flow.Name,
		Description: evaluation.Flow.Description,
		Version:     evaluation.Consumer.Version,
		Runner:      runners.toProto[evaluation.Consumer.Runner],
		CanStart:    evaluation.Checks.IsPassed(),
		Reasons:     mapSlice(evaluation.Checks.ListRefusals(), getReason),
	}
}

func toProtoExplainedFlow(flow session.ExplainedFlow) *brokerv1.ExplainedFlow {
	return &brokerv1.ExplainedFlow{
		Flow:   toProtoFlow(flow.FlowEvaluation),
		Checks: mapSlice(flow.Checks, toProtoCheck),
		Tools:  mapSlice(flow.Tools, toProtoToolVerdict),
		Notes:  flow.Notes,
	}
}

func toProtoCheck(check access.Check) *brokerv1.Check {
	message := &brokerv1.Check{Requirement: check.Requirement, Passed: check.Refusal == nil}
	if check.Refusal != nil {
		message.Reason, message.Guidance = check.Refusal.Reason, check.Refusal.Error()
		message.FixedBy = string(check.Refusal.GetResponsibleParty())
		message.FixCommand, message.FixUrl = check.Refusal.GetFixCommand(), check.Refusal.GetFixURL()
	}
	return message
}

func toProtoToolVerdict(explanation tool.Explanation) *brokerv1.ToolVerdict {
	return &brokerv1.ToolVerdict{
		Name: explanation.Name, Served: explanation.Served, Verdict: string(explanation.Effect), Rule: explanation.Rule,
		PreApproved: explanation.PreApproved, Enforced: explanation.Enforced,
	}
}

// toProtoTimestamp returns nil if value is nil or the zero time.
func toProtoTimestamp(value *time.Time) *timestamppb.Timestamp {
	if value == nil || value.IsZero() {
		return nil
	}
	return timestamppb.New(*value)
}

// fromProtoTimestamp returns nil if value is nil. It adds a violation of field for a time outside the years 1 to 9999.
func fromProtoTimestamp(violations *brokererrors.Violations, field string, value *timestamppb.Timestamp) *time.Time {
	if value == nil {
		return nil
	}
	if !value.IsValid() {
		violations.Add(field, "is not a valid time")
	}
	return new(value.AsTime())
}
