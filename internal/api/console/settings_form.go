package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/settings"
	"example.com/broker/internal/tool"
)

// For each key that it can change, the settings form has three fields, whose names are these prefixes and the key.
const (
	valueFieldPrefix     = "value:"
	displayedFieldPrefix = "displayed:"
	digestFieldPrefix    = "digest:"
)

// settingsForm holds what the user entered in one form of the settings page.
type settingsForm struct {
	// Values has only the keys whose controls the user changed. An empty value unsets its key.
	Values map[string]string
	// NewRuleTool is empty unless the user adds a tool rule.
	NewRuleTool, NewRuleEffect string
	// FlowName and FlowVersion are set only for the form of a flow.
	FlowName, FlowVersion string

	// digestsByKey has every key that had a control. newRuleDigest applies to any other tool.
	digestsByKey  map[string]string
	newRuleDigest string
}

// readSettingsForm returns the settings form that r posted, which must be parsed.
func readSettingsForm(r *pageRequest) settingsForm {
	form := settingsForm{
		Values:        map[string]string{},
		NewRuleTool:   strings.TrimSpace(r.getFormValue("tool")),
		NewRuleEffect: r.getFormValue("effect"),
		digestsByKey:  map[string]string{},
		newRuleDigest: r.getFormValue("digest"),
	}
	for fieldName := range r.request.PostForm {
		key, isValueField := strings.CutPrefix(fieldName, valueFieldPrefix)
		if !isValueField {
			continue
		}
		form.digestsByKey[key] = r.getFormValue(digestFieldPrefix + key)
		if value := strings.TrimSpace(r.getFormValue(fieldName)); value != r.getFormValue(displayedFieldPrefix+key) {
			form.Values[key] = value
		}
	}
	return form
}

func (f settingsForm) clone() settingsForm {
	f.Values = maps.Clone(f.Values)
	return f
}

func (f settingsForm) getNewRuleKey() string {
	return string(access.NewToolRuleKey(tool.ConfiguredName(f.NewRuleTool)))
}

// getNewRuleEffect returns the effect that the form selects for a new rule.
func (f settingsForm) getNewRuleEffect() string { return cmp.Or(f.NewRuleEffect, string(tool.Ask)) }

// buildChanges returns the changes that f requests. Each applies only if its key is still as the form displayed it.
func (f settingsForm) buildChanges() (settings.Changes, error) {
	changes := settings.Changes{Set: map[string]string{}, DisplayedDigests: maps.Clone(f.digestsByKey)}
	for _, key := range slices.Sorted(maps.Keys(f.Values)) {
		if f.Values[key] == "" {
			changes.Unset = append(changes.Unset, key)
		} else {
			changes.Set[key] = f.Values[key]
		}
	}
	if f.NewRuleTool == "" {
		return changes, nil
	}
	key := f.getNewRuleKey()
	if _, isChanged := f.Values[key]; isChanged {
		return settings.Changes{}, brokererrors.NewInvalidField(key, "is given more than once")
	}
	changes.Set[key] = f.NewRuleEffect
	changes.DisplayedDigests[key] = cmp.Or(f.digestsByKey[key], f.digestsByKey[strings.ToLower(key)], f.newRuleDigest)
	return changes, nil
}

// listEntries returns each requested change of a setting as "key=value".
func (f settingsForm) listEntries() []string {
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(f.Values)) {
		entries = append(entries, key+"="+f.Values[key])
	}
	if f.NewRuleTool != "" {
		entries = append(entries, f.getNewRuleKey()+"="+f.NewRuleEffect)
	}
	return entries
}

// readUnsentSettings returns the changes that r posted to the settings page, or nil if there are none. console.js keeps
// them as the draft "settings", for the page at PendingID.
func readUnsentSettings(r *pageRequest) *unsentInput {
	if r.parseForm() != nil {
		return nil
	}
	entries := readSettingsForm(r).listEntries()
	if len(entries) == 0 {
		return nil
	}
	return &unsentInput{SessionID: "settings", PendingID: r.getReturnPath(), Message: strings.Join(entries, "\n")}
}
