package rpc

import (
	"context"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/settings"
)

// settingsServer implements broker.v1.SettingsService.
type settingsServer struct{ settings *settings.Service }

// targetMessage is any request of broker.v1.SettingsService.
type targetMessage interface {
	GetProject() string
	GetGroup() string
}

func fromProtoTarget(request targetMessage) settings.Target {
	return settings.Target{Project: request.GetProject(), Group: request.GetGroup()}
}

func (s settingsServer) ListSettings(
	ctx context.Context, request *brokerv1.ListSettingsRequest,
) (*brokerv1.ListSettingsResponse, error) {
	listed, err := s.settings.List(ctx, getCaller(ctx), fromProtoTarget(request))
	if err != nil {
		return nil, err
	}
	return &brokerv1.ListSettingsResponse{Settings: mapSlice(listed, toProtoSetting)}, nil
}

func (s settingsServer) UpdateSettings(
	ctx context.Context, request *brokerv1.UpdateSettingsRequest,
) (*brokerv1.UpdateSettingsResponse, error) {
	changes := settings.Changes{Set: request.Set, Unset: request.Unset}
	updated, err := s.settings.Update(ctx, getCaller(ctx), fromProtoTarget(request), changes)
	if err != nil {
		return nil, err
	}
	return &brokerv1.UpdateSettingsResponse{Settings: mapSlice(updated, toProtoSetting)}, nil
}

func (s settingsServer) ListFlowSettings(
	ctx context.Context, request *brokerv1.ListFlowSettingsRequest,
) (*brokerv1.ListFlowSettingsResponse, error) {
	flows, err := s.settings.ListFlows(ctx, getCaller(ctx), fromProtoTarget(request))
	if err != nil {
		return nil, err
	}
	return &brokerv1.ListFlowSettingsResponse{Flows: mapSlice(flows, toProtoFlowSetting)}, nil
}

func (s settingsServer) EnableFlow(
	ctx context.Context, request *brokerv1.EnableFlowRequest,
) (*brokerv1.EnableFlowResponse, error) {
	flow, err := s.settings.EnableFlow(ctx, getCaller(ctx), fromProtoTarget(request), request.Flow, request.Version)
	if err != nil {
		return nil, err
	}
	return &brokerv1.EnableFlowResponse{Flow: toProtoFlowSetting(flow)}, nil
}

func (s settingsServer) DisableFlow(
	ctx context.Context, request *brokerv1.DisableFlowRequest,
) (*brokerv1.DisableFlowResponse, error) {
	flow, err := s.settings.DisableFlow(ctx, getCaller(ctx), fromProtoTarget(request), request.Flow)
	if err != nil {
		return nil, err
	}
	return &brokerv1.DisableFlowResponse{Flow: toProtoFlowSetting(flow)}, nil
}

func (s settingsServer) ResetFlow(
	ctx context.Context, request *brokerv1.ResetFlowRequest,
) (*brokerv1.ResetFlowResponse, error) {
	flow, err := s.settings.ResetFlow(ctx, getCaller(ctx), fromProtoTarget(request), request.Flow)
	if err != nil {
		return nil, err
	}
	return &brokerv1.ResetFlowResponse{Flow: toProtoFlowSetting(flow)}, nil
}

func toProtoSetting(setting settings.Setting) *brokerv1.Setting {
	return &brokerv1.Setting{
		Key: string(setting.Key), Value: setting.Value, Source: toProtoSettingSource(setting.Source),
		OwnValue: setting.OwnValue, CanChange: setting.CanChange, AllowedValues: setting.AllowedValues,
		Warning: setting.Warning,
	}
}

func toProtoFlowSetting(flow settings.Flow) *brokerv1.FlowSetting {
	return &brokerv1.FlowSetting{
		Name: flow.Definition.Name, Description: flow.Definition.Description, ConsumerId: flow.Consumer.ID,
		Enabled: flow.IsEnabled, Version: flow.Consumer.Version, ReleasedVersions: flow.ReleasedVersions,
		Source: toProtoSettingSource(flow.Source), CanChange: flow.CanChange,
	}
}

var protoSettingLayers = map[access.SettingLayer]brokerv1.SettingLayer{
	access.LayerDefault:     brokerv1.SettingLayer_SETTING_LAYER_DEFAULT,
	access.LayerSetup:       brokerv1.SettingLayer_SETTING_LAYER_SETUP,
	access.LayerSelfService: brokerv1.SettingLayer_SETTING_LAYER_SELF_SERVICE,
}

func toProtoSettingSource(source access.SettingSource) *brokerv1.SettingSource {
	converted := &brokerv1.SettingSource{
		Layer: protoSettingLayers[source.Layer], ChangeableBy: string(source.GetResponsibleParty()),
	}
	if source.Namespace != nil {
		converted.Path = source.Namespace.Path
	}
	if source.Editor != nil {
		converted.ChangeableIn = source.Editor.Path
	}
	return converted
}
