package access

import (
	"cmp"
	"slices"
)

// FlowChoice is the decision of a Maintainer or an Owner about one of the available flows.
type FlowChoice struct {
	Enabled bool `json:"enabled"`
	// Version is the pinned version. If it is empty, that of a group above applies, or else that of the setup file.
	Version string `json:"version,omitempty"`
}

// FlowSetting is the state of a flow that the setup file enables or makes available in a group or a project.
type FlowSetting struct {
	// Consumer has the effective version.
	Consumer  Consumer
	IsEnabled bool
	// Source describes IsEnabled. Its layer is LayerSetup for an entry under flows, which is locked with its version.
	Source SettingSource
}

// ResolveFlow returns the state of flowID in c[0]. The setup file's nearest entry for the flow applies. An available
// flow is enabled if any namespace of c enables it and none disables it.
func (c SettingsChain) ResolveFlow(flowID int64) (setting FlowSetting, found bool) {
	for _, namespace := range c {
		if consumer, found := findConsumer(namespace.Consumers, flowID); found {
			source := SettingSource{Layer: LayerSetup, Namespace: namespace}
			return FlowSetting{Consumer: consumer, IsEnabled: true, Source: source}, true
		}
		if consumer, found := findConsumer(namespace.AvailableConsumers, flowID); found {
			return c.applyFlowChoices(consumer), true
		}
	}
	return FlowSetting{}, false
}

// applyFlowChoices returns the state of the available flow that consumer describes.
func (c SettingsChain) applyFlowChoices(consumer Consumer) FlowSetting {
	setting := FlowSetting{Consumer: consumer, Source: SettingSource{Layer: LayerDefault, Editor: c[0]}}
	for _, namespace := range slices.Backward(c) {
		choice, isChosen := namespace.SelfService.Flows[consumer.FlowID]
		if !isChosen {
			continue
		}
		setting.IsEnabled = choice.Enabled
		setting.Source.Layer, setting.Source.Namespace = LayerSelfService, namespace
		if !choice.Enabled {
			setting.Source.Editor = namespace
			break
		}
		setting.Consumer.Version = cmp.Or(choice.Version, setting.Consumer.Version)
	}
	return setting
}

func findConsumer(consumers []Consumer, flowID int64) (consumer Consumer, found bool) {
	for _, consumer := range consumers {
		if consumer.FlowID == flowID {
			return consumer, true
		}
	}
	return Consumer{}, false
}

// ListFlows returns the state of each flow that is enabled or available in c[0], ordered by consumer ID.
func (c SettingsChain) ListFlows() []FlowSetting {
	var settings []FlowSetting
	seenFlowIDs := map[int64]bool{}
	for _, namespace := range c {
		for _, consumer := range namespace.Consumers {
			if !seenFlowIDs[consumer.FlowID] {
				seenFlowIDs[consumer.FlowID] = true
				source := SettingSource{Layer: LayerSetup, Namespace: namespace}
				settings = append(settings, FlowSetting{Consumer: consumer, IsEnabled: true, Source: source})
			}
		}
		for _, consumer := range namespace.AvailableConsumers {
			if !seenFlowIDs[consumer.FlowID] {
				seenFlowIDs[consumer.FlowID] = true
				settings = append(settings, c.applyFlowChoices(consumer))
			}
		}
	}
	slices.SortFunc(settings, func(a, b FlowSetting) int { return cmp.Compare(a.Consumer.ID, b.Consumer.ID) })
	return settings
}
