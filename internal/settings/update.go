package settings

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/tool"
)

// maxChangeCount bounds the keys of one request.
const maxChangeCount = 200

// Changes lists the changes to the settings of one target.
type Changes struct {
	// Set maps keys to their new values.
	Set map[string]string
	// Unset lists the keys whose values are removed, so that the inherited or default values apply.
	Unset []string
	// DisplayedDigests maps keys to the Setting.Digest that the caller saw. Unless it is nil, a key is changed only if it
	// still has that digest.
	DisplayedDigests map[string]string
}

// change is a validated change to one key. If scalar is empty and allowlist is nil, it removes the value.
type change struct {
	key       access.SettingKey
	scalar    string
	allowlist access.IDAllowlist
	// isAddition is set if allowlist is added to the current list, instead of replacing it.
	isAddition bool
	// displayedDigest is nil if the change is unconditional.
	displayedDigest *string
}

// Update makes all of changes in target, or none. It returns the keys of changes with their new values.
func (s *Service) Update(
	ctx context.Context, caller *identity.Caller, target Target, changes Changes,
) ([]Setting, error) {
	resolved, err := s.resolveForChange(ctx, caller, target)
	if err != nil {
		return nil, err
	}
	parser := &changeParser{
		scope: resolved, catalog: s.tools.GetValidationCatalog(ctx, caller.View.ListToolNames), names: usernamesByID{},
	}
	parsed, err := parser.parseChanges(ctx, changes)
	if err != nil {
		return nil, err
	}
	after, err := s.commitEdit(ctx, resolved, func(before scope, values *access.SettingValues) ([]string, error) {
		return applyChanges(before, values, parsed, parser.names)
	})
	if err != nil {
		return nil, err
	}
	return s.describeSettings(after, parser.keys, parser.names), nil
}

// applyChanges makes changes to values, as an editFunc does.
func applyChanges(before scope, values *access.SettingValues, changes []change, names usernamesByID) ([]string, error) {
	var descriptions []string
	for _, c := range changes {
		// A value can always be removed, even after the setup file or a group has overridden it.
		isRemoval := c.scalar == "" && c.allowlist == nil && values.HasKey(c.key)
		if err := before.chain.AuthorizeValue(c.key, c.scalar); err != nil && !isRemoval {
			return nil, err
		}
		switch {
		case c.isAddition:
			ids, err := addToAllowlist(c.key, values.Allowlists[c.key], c.allowlist[0])
			if err != nil {
				return nil, err
			}
			values.SetAllowlist(c.key, ids)
		case c.key.IsAllowlist():
			values.SetAllowlist(c.key, c.allowlist)
		default:
			values.SetScalar(c.key, c.scalar)
		}
		oldValue := before.formatAuditValue(c.key, names)
		newValue := before.withOwnValues(*values).formatAuditValue(c.key, names)
		if newValue == oldValue {
			continue // this precedes the comparison of digests, so that a form can be sent twice
		}
		if c.displayedDigest != nil && *c.displayedDigest != before.computeDigest(c.key) {
			return nil, newOutdatedError(string(c.key))
		}
		descriptions = append(descriptions, fmt.Sprintf("%s: %s -> %s", c.key, oldValue, newValue))
	}
	return descriptions, nil
}

// formatAuditValue returns the target's self-service value of key, or else the effective value marked as unset.
func (s scope) formatAuditValue(key access.SettingKey, names usernamesByID) string {
	if value, isSet := s.formatValue(&s.chain[0].SelfService, key, names); isSet {
		return value
	}
	return s.formatEffectiveValue(key, names) + " (unset)"
}

// changeParser validates the keys and values of one request.
type changeParser struct {
	scope   scope
	catalog *tool.Catalog
	names   usernamesByID
	// keys lists the keys that are parsed so far.
	keys []access.SettingKey
}

// parseChanges returns the keys of changes.Set in sorted order, followed by those of changes.Unset.
func (p *changeParser) parseChanges(ctx context.Context, changes Changes) ([]change, error) {
	if count := len(changes.Set) + len(changes.Unset); count < 1 || count > maxChangeCount {
		rule := fmt.Sprintf("and unset must together have 1 to %d keys, got %d", maxChangeCount, count)
		return nil, brokererrors.NewInvalidField("set", rule)
	}
	var parsed []change
	for _, keyText := range slices.Concat(slices.Sorted(maps.Keys(changes.Set)), changes.Unset) {
		key, err := p.parseKey(ctx, keyText)
		if err != nil {
			return nil, err
		}
		c := change{key: key}
		if value, isSet := changes.Set[keyText]; isSet {
			if c, err = p.parseValue(ctx, key, strings.TrimSpace(value)); err != nil {
				return nil, err
			}
		}
		if changes.DisplayedDigests != nil {
			c.displayedDigest = new(changes.DisplayedDigests[keyText])
		}
		parsed = append(parsed, c)
	}
	return parsed, nil
}

// parseKey returns keyText as a key that the target can have, and adds it to p.keys.
func (p *changeParser) parseKey(ctx context.Context, keyText string) (access.SettingKey, error) {
	key, err := p.findKey(keyText)
	switch {
	case err != nil:
		return "", err
	case key.IsOperatorOnly():
		return "", p.scope.chain.AuthorizeValue(key, "")
	case !p.scope.hasKey(key):
		rule := "can be set only in the top-level group, " + p.scope.chain.GetTopGroup().Path
		return "", brokererrors.NewInvalidField(string(key), rule)
	case slices.Contains(p.keys, key):
		return "", brokererrors.NewInvalidField(string(key), "is given more than once")
	case key == access.SettingSeats: // the audit event names the users of the old value
		if p.names, err = p.scope.loadSeatUsernames(ctx); err != nil {
			return "", err
		}
	}
	p.keys = append(p.keys, key)
	return key, nil
}

// findKey returns the key that keyText names, as given or in lower case.
func (p *changeParser) findKey(keyText string) (access.SettingKey, error) {
	for _, key := range []access.SettingKey{access.SettingKey(keyText), access.SettingKey(strings.ToLower(keyText))} {
		name, isToolRule := key.GetToolName()
		// A rule for a tool that the broker has stopped serving must remain removable.
		isKnownTool := isToolRule && (p.catalog.IsKnownName(name) || p.scope.chain[0].SelfService.HasKey(key))
		if isKnownTool || slices.Contains(fixedKeys, key) {
			return key, nil
		}
	}
	const maxSuggestedNameBytes = 100 // computing a suggestion is slow
	if name, isToolRule := access.SettingKey(keyText).GetToolName(); isToolRule && len(name) <= maxSuggestedNameBytes {
		rule := fmt.Sprintf("%q names no tool; the closest name is %q", keyText, p.catalog.SuggestName(name))
		return "", brokererrors.NewInvalidField("key", rule)
	}
	keys := slices.DeleteFunc(slices.Clone(fixedKeys), func(key access.SettingKey) bool {
		return key.IsOperatorOnly() || !p.scope.hasKey(key)
	})
	rule := fmt.Sprintf(
		"must be one of [%s, tool_rules.<tool>], got %.100q",
		strings.Join(text.ToStrings(keys), ", "),
		keyText,
	)
	return "", brokererrors.NewInvalidField("key", rule)
}

// booleanAliases has the other spellings of a boolean that the setup file accepts.
var booleanAliases = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

// parseValue returns the change that sets key to value.
func (p *changeParser) parseValue(ctx context.Context, key access.SettingKey, value string) (change, error) {
	if item, isAddition := strings.CutPrefix(value, access.AllowlistAdditionPrefix); isAddition && key.IsAllowlist() {
		id, err := p.scope.resolveAllowlistItem(ctx, key, item, p.names)
		return change{key: key, allowlist: access.IDAllowlist{id}, isAddition: true}, err
	}
	if key.IsAllowlist() {
		ids, err := p.scope.parseAllowlist(ctx, key, value, p.names)
		return change{key: key, allowlist: ids}, err
	}
	scalar := strings.ToLower(value)
	if boolean, isAlias := booleanAliases[scalar]; isAlias {
		scalar = boolean
	}
	if !slices.Contains(key.ListValues(), scalar) {
		rule := fmt.Sprintf("must be one of [%s], got %.100q", strings.Join(key.ListValues(), ", "), value)
		return change{}, brokererrors.NewInvalidField(string(key), rule)
	}
	return change{key: key, scalar: scalar}, nil
}
