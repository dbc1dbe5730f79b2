package rpc

import (
	"context"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/admin"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/setup"
)

func (s adminServer) Apply(ctx context.Context, request *brokerv1.ApplyRequest) (*brokerv1.ApplyResponse, error) {
	sources := mapSlice(request.Files, func(file *brokerv1.SetupFile) setup.Source {
		return setup.Source{Name: file.Name, Content: file.Content}
	})
	if len(sources) == 0 {
		sources = []setup.Source{{Content: request.Content}}
	} else if len(request.Content) > 0 {
		return nil, brokererrors.NewInvalidField("content", "must be empty if files is set")
	}
	options := admin.ApplyOptions{DryRun: request.DryRun, Prune: request.Prune, Force: request.Force}
	result, err := s.admin.Apply(ctx, getCaller(ctx), sources, options)
	if err != nil {
		return nil, err
	}
	toEntry := func(label directory.EntryLabel) *brokerv1.Entry { return toProtoEntry(label, result) }
	return &brokerv1.ApplyResponse{
		Added:                 mapSlice(result.Changes.Added, toEntry),
		Changed:               mapSlice(result.Changes.Changed, toEntry),
		Removed:               mapSlice(result.Changes.Removed, toEntry),
		Kept:                  mapSlice(result.Changes.Kept, toEntry),
		Unchanged:             int32(result.Changes.UnchangedCount),
		Warnings:              mapSlice(result.Warnings, toProtoWarning),
		EndedSessionCount:     int32(result.Sessions.EndedCount),
		EndedSessions:         mapSlice(result.Sessions.Ended, toProtoEndedSessions),
		UncheckedSessionCount: int32(result.Sessions.UncheckedCount),
		RevokedTokenCount:     int32(result.RevokedTokenCount),
		Hazards:               result.Hazards,
	}, nil
}

func (s adminServer) Export(ctx context.Context, _ *brokerv1.ExportRequest) (*brokerv1.ExportResponse, error) {
	content, err := s.admin.Export(ctx, getCaller(ctx))
	if err != nil {
		return nil, err
	}
	return &brokerv1.ExportResponse{Content: content}, nil
}

// toProtoEntry converts label, with its diff and its token count in result.
func toProtoEntry(label directory.EntryLabel, result *admin.ApplyResult) *brokerv1.Entry {
	diff := result.Diffs[label]
	return &brokerv1.Entry{
		Kind: label.Kind, Name: label.Name, Id: label.ID,
		Fields:            mapSlice(diff.Fields, toProtoFieldChange),
		OmittedFieldCount: int32(diff.OmittedCount),
		LiveTokenCount:    int32(result.LiveTokenCounts[label]),
	}
}

func toProtoFieldChange(change setup.FieldChange) *brokerv1.FieldChange {
	return &brokerv1.FieldChange{Field: change.Field, OldValue: change.Old, NewValue: change.New}
}

func toProtoEndedSessions(sessions admin.EndedSessions) *brokerv1.EndedSessions {
	return &brokerv1.EndedSessions{
		Project: sessions.ProjectPath, Flow: sessions.FlowName, Reason: sessions.Reason, Count: int32(sessions.Count),
	}
}
