package rpc

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/admin"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/settings"
)

var usageDimensionsByProto = map[brokerv1.UsageDimension]admin.UsageDimension{
	brokerv1.UsageDimension_USAGE_DIMENSION_UNSPECIFIED: admin.UsageByUser,
	brokerv1.UsageDimension_USAGE_DIMENSION_USER:        admin.UsageByUser,
	brokerv1.UsageDimension_USAGE_DIMENSION_PROJECT:     admin.UsageByProject,
	brokerv1.UsageDimension_USAGE_DIMENSION_FLOW:        admin.UsageByFlow,
	brokerv1.UsageDimension_USAGE_DIMENSION_MODEL:       admin.UsageByModel,
	brokerv1.UsageDimension_USAGE_DIMENSION_DAY:         admin.UsageByDay,
}

func (s sessionServer) ListUsage(
	ctx context.Context, request *brokerv1.ListUsageRequest,
) (*brokerv1.ListUsageResponse, error) {
	var violations brokererrors.Violations
	usageRequest := admin.UsageRequest{
		By:     usageDimensionsByProto[request.By],
		Target: settings.Target{Project: request.Project, Group: request.Group},
		Since:  fromProtoTimestamp(&violations, "since", request.Since),
		Until:  fromProtoTimestamp(&violations, "until", request.Until),
	}
	if err := violations.ToError(); err != nil {
		return nil, err
	}
	report, err := s.admin.ListUsage(ctx, getCaller(ctx), usageRequest)
	if err != nil {
		return nil, err
	}
	return &brokerv1.ListUsageResponse{
		Rows:            mapSlice(report.Rows, toProtoUsageRow),
		Total:           toProtoUsageRow(report.Total),
		OmittedRowCount: int32(report.OmittedRowCount), //nolint:gosec // a count of rows in memory
		Since:           toProtoTimestamp(report.Since),
		Until:           toProtoTimestamp(report.Until),
	}, nil
}

func toProtoUsageRow(row admin.UsageRow) *brokerv1.UsageRow {
	const millisecondsPerSecond, nanosecondsPerMillisecond = 1000, 1_000_000
	return &brokerv1.UsageRow{
		Id:           row.ID,
		Name:         row.Name,
		SessionCount: row.SessionCount,
		RunTime: &durationpb.Duration{
			Seconds: row.RunTimeMilliseconds / millisecondsPerSecond,
			Nanos:   int32(row.RunTimeMilliseconds%millisecondsPerSecond) * nanosecondsPerMillisecond,
		},
		Usage: &brokerv1.Usage{
			InputTokens: row.InputTokens, CacheReadTokens: row.CacheReadTokens, CacheWriteTokens: row.CacheWriteTokens,
			OutputTokens: row.OutputTokens, CostMicrousd: int64(row.Cost),
		},
	}
}
