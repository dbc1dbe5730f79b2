package settings

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// Flow is a flow that the setup file enables or makes available in a project or a group, as one caller sees it.
type Flow struct {
	access.FlowSetting
	Definition       *access.Flow
	ReleasedVersions []string
	// CanChange reports whether the caller can enable and disable the flow in the target.
	CanChange bool
	// Lock is the source that prevents enabling the flow in the target, or nil.
	Lock *access.SettingSource
	// OwnChoice is the choice of the target, even if another one overrides it. It is nil if there is none.
	OwnChoice *access.FlowChoice
	// DefaultVersion is the version that applies if the target pins none.
	DefaultVersion string
	// Digest is the value for FlowChange.DisplayedDigest.
	Digest string
}

// ListFlows returns the flows that are enabled or available in target, ordered by consumer ID.
func (*Service) ListFlows(ctx context.Context, caller *identity.Caller, target Target) ([]Flow, error) {
	resolved, err := resolveForRead(ctx, caller, target)
	if err != nil {
		return nil, err
	}
	return resolved.listFlows(), nil
}

func (s scope) listFlows() []Flow {
	var flows []Flow
	for _, setting := range s.chain.ListFlows() {
		flows = append(flows, s.describeFlow(setting))
	}
	return flows
}

func (s scope) describeFlow(setting access.FlowSetting) Flow {
	flow := Flow{FlowSetting: setting, Definition: s.caller.View.GetFlow(setting.Consumer.FlowID)}
	if s.chain.AuthorizeFlowChoice(flow.Definition.Name, setting) != nil {
		flow.Lock = &setting.Source
	}
	flow.CanChange = s.canManage() && flow.Lock == nil
	if choice, isChosen := s.chain[0].SelfService.Flows[flow.Definition.ID]; isChosen {
		flow.OwnChoice = &choice
	}
	inherited, _ := s.withOwnValues(access.SettingValues{}).chain.ResolveFlow(flow.Definition.ID)
	flow.DefaultVersion = inherited.Consumer.Version
	flow.Digest = s.computeFlowDigest(flow)
	flow.ReleasedVersions = flow.Definition.ListReleasedVersions()
	return flow
}

// findFlow returns the flow flowName of the target. Its refusal does not reveal whether the flow exists elsewhere.
func (s scope) findFlow(flowName string) (Flow, error) {
	if definition := s.caller.View.FindFlow(flowName); definition != nil {
		if setting, found := s.chain.ResolveFlow(definition.ID); found {
			return s.describeFlow(setting), nil
		}
	}
	var availableFlows []string
	for _, setting := range s.chain.ListFlows() {
		if setting.Source.Layer != access.LayerSetup {
			availableFlows = append(availableFlows, s.caller.View.GetFlow(setting.Consumer.FlowID).Name)
		}
	}
	return Flow{}, brokererrors.NewFlowNotAvailable(flowName, s.chain[0].Path, availableFlows)
}

// EnableFlow enables the available flow flowName in target. If version is not empty, it pins that released version, and
// otherwise it keeps the pinned version.
func (s *Service) EnableFlow(
	ctx context.Context, caller *identity.Caller, target Target, flowName, version string,
) (Flow, error) {
	return s.updateFlow(ctx, caller, target, flowName, func(before scope, flow Flow, values *access.SettingValues) error {
		return enableFlow(before, flow, values, cmp.Or(version, values.Flows[flow.Definition.ID].Version))
	})
}

// DisableFlow disables the available flow flowName in target. It keeps the pinned version for a later EnableFlow.
func (s *Service) DisableFlow(
	ctx context.Context, caller *identity.Caller, target Target, flowName string,
) (Flow, error) {
	return s.updateFlow(ctx, caller, target, flowName, disableFlow)
}

// ResetFlow removes the choice of target for the flow flowName, so that the choice of a group above applies.
func (s *Service) ResetFlow(
	ctx context.Context, caller *identity.Caller, target Target, flowName string,
) (Flow, error) {
	return s.updateFlow(ctx, caller, target, flowName, resetFlow)
}

// FlowOperation is the kind of a FlowChange.
type FlowOperation string

// The operations, which correspond to EnableFlow, DisableFlow and ResetFlow.
const (
	FlowEnable  FlowOperation = "enable"
	FlowDisable FlowOperation = "disable"
	FlowReset   FlowOperation = "reset"
)

// FlowChange is a change that a form makes to the flow that it displayed.
type FlowChange struct {
	FlowName  string
	Operation FlowOperation
	// Version is the version that FlowEnable pins. If it is empty, FlowEnable removes the pin.
	Version string
	// DisplayedDigest is the Flow.Digest that the caller saw.
	DisplayedDigest string
}

// ChangeDisplayedFlow makes change in target, unless the flow has changed since it was displayed. A change without
// effect always succeeds, so that a form can be sent twice.
func (s *Service) ChangeDisplayedFlow(
	ctx context.Context, caller *identity.Caller, target Target, change FlowChange,
) error {
	edit := func(before scope, flow Flow, values *access.SettingValues) error {
		if err := change.apply(before, flow, values); err != nil {
			return err
		}
		hasEffect := !maps.Equal(values.Flows, before.chain[0].SelfService.Flows)
		if hasEffect && change.DisplayedDigest != flow.Digest {
			return newOutdatedError("flow " + flow.Definition.Name)
		}
		return nil
	}
	_, err := s.updateFlow(ctx, caller, target, change.FlowName, edit)
	return err
}

// apply is the flowEditFunc of c.Operation.
func (c FlowChange) apply(before scope, flow Flow, values *access.SettingValues) error {
	switch c.Operation {
	case FlowEnable:
		return enableFlow(before, flow, values, c.Version)
	case FlowDisable:
		return disableFlow(before, flow, values)
	case FlowReset:
		return resetFlow(before, flow, values)
	}
	rule := fmt.Sprintf("must be one of [enable, disable, reset], got %.100q", c.Operation)
	return brokererrors.NewInvalidField("operation", rule)
}

// flowEditFunc modifies the choice for flow in values, which is a copy of the self-service layer of before.
type flowEditFunc func(before scope, flow Flow, values *access.SettingValues) error

// enableFlow enables flow in values with pinnedVersion, which is empty for the default version.
func enableFlow(before scope, flow Flow, values *access.SettingValues, pinnedVersion string) error {
	if err := before.chain.AuthorizeFlowChoice(flow.Definition.Name, flow.FlowSetting); err != nil {
		return err
	}
	if version := cmp.Or(pinnedVersion, flow.DefaultVersion); !slices.Contains(flow.ReleasedVersions, version) {
		rule := fmt.Sprintf("must be a released version of %s, one of [%s], got %.100q",
			flow.Definition.Name, strings.Join(flow.ReleasedVersions, ", "), version)
		return brokererrors.NewInvalidField("version", rule)
	}
	values.SetFlowChoice(flow.Definition.ID, access.FlowChoice{Enabled: true, Version: pinnedVersion})
	return nil
}

func disableFlow(before scope, flow Flow, values *access.SettingValues) error {
	if flow.Source.Layer == access.LayerSetup {
		return before.chain.AuthorizeFlowChoice(flow.Definition.Name, flow.FlowSetting)
	}
	values.SetFlowChoice(flow.Definition.ID, access.FlowChoice{Version: values.Flows[flow.Definition.ID].Version})
	return nil
}

func resetFlow(before scope, flow Flow, values *access.SettingValues) error {
	if flow.OwnChoice == nil {
		return before.chain.AuthorizeFlowChoice(flow.Definition.Name, flow.FlowSetting)
	}
	delete(values.Flows, flow.Definition.ID)
	return nil
}

// updateFlow authorizes caller, and commits the change that edit makes to the flow flowName of target.
func (s *Service) updateFlow(
	ctx context.Context, caller *identity.Caller, target Target, flowName string, edit flowEditFunc,
) (Flow, error) {
	resolved, err := s.resolveForChange(ctx, caller, target)
	if err != nil {
		return Flow{}, err
	}
	var violations brokererrors.Violations
	violations.CheckName("flow", flowName)
	if flowName == "" {
		violations.Add("flow", "is missing")
	}
	if err := violations.ToError(); err != nil {
		return Flow{}, err
	}
	after, err := s.commitEdit(ctx, resolved, func(before scope, values *access.SettingValues) ([]string, error) {
		flow, err := before.findFlow(flowName)
		if err != nil {
			return nil, err
		}
		if err := edit(before, flow, values); err != nil {
			return nil, err
		}
		flowID := flow.Definition.ID
		oldState, newState := before.formatAuditFlow(flowID), before.withOwnValues(*values).formatAuditFlow(flowID)
		if oldState == newState {
			return nil, nil
		}
		return []string{fmt.Sprintf("flow %s: %s -> %s", flow.Definition.Name, oldState, newState)}, nil
	})
	if err != nil {
		return Flow{}, err
	}
	return after.findFlow(flowName)
}

// formatAuditFlow returns the target's choice for flowID, or else the effective state marked as unset.
func (s scope) formatAuditFlow(flowID int64) string {
	setting, _ := s.chain.ResolveFlow(flowID)
	choice, isChosen := s.chain[0].SelfService.Flows[flowID]
	state := "disabled"
	if choice.Enabled || (!isChosen && setting.IsEnabled) {
		state = "enabled"
	}
	switch {
	case !isChosen:
		return state + " (unset)"
	case choice.Version != "":
		return state + ", pinned to " + choice.Version
	case choice.Enabled:
		return state + " at " + setting.Consumer.Version
	}
	return state
}
