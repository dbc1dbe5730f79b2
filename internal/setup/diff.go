package setup

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/platform/text"
)

const (
	// maxChangesPerKey limits the reported changes within one list or mapping, such as members.
	maxChangesPerKey = 20
	// maxDiffValueLength is in characters.
	maxDiffValueLength = 300
)

// FieldChange is the change of one value in an entry. Old and New are single lines, and are empty if there is no value.
type FieldChange struct {
	// Field is a path of setup keys, such as "members.ada" or "flows.review.version".
	Field    string
	Old, New string
	// IsAuditable reports whether the values are names or of a fixed type, and so cannot contain a secret.
	IsAuditable bool
}

// EntryDiff is the difference between two versions of an entry.
type EntryDiff struct {
	Fields []FieldChange
	// OmittedCount is the number of changes that Fields lacks because of maxChangesPerKey.
	OmittedCount int
}

// Differ compares entries in the terms of the setup file. It compares their exported forms, so it covers every key that
// Export does.
type Differ struct {
	Before, After *directory.Entries
	// GitLabUsernames has the known usernames of seats by user ID, if GitLab is the directory.
	GitLabUsernames map[int64]string
}

// CompareEntry returns the changes of the entry with the given label, which must be in both d.Before and d.After.
func (d Differ) CompareEntry(label directory.EntryLabel) EntryDiff {
	// Both versions use the new names of other entries, so that a rename is reported only for the renamed entry.
	e := exporter{current: d.After, previous: d.Before, gitLabUsernames: d.GitLabUsernames}
	exportEntry := func(entries *directory.Entries) reflect.Value {
		switch label.Kind {
		case directory.KindService:
			return reflect.ValueOf(e.exportService(entries.Services[label.Name]))
		case directory.KindModelProvider:
			return reflect.ValueOf(exportModelProvider(entries.ModelProviders[label.Name]))
		case directory.KindFlow:
			return reflect.ValueOf(e.exportFlow(entries.Flows[label.ID]))
		case directory.KindGroup:
			return reflect.ValueOf(e.exportGroup(entries, entries.Groups[label.ID]))
		case directory.KindProject:
			return reflect.ValueOf(e.exportProject(entries, entries.Projects[label.ID]))
		}
		return reflect.ValueOf(exportComparedAccount(entries.Accounts[label.ID]))
	}
	var diff EntryDiff
	diff.compareEntries("", exportEntry(d.Before), exportEntry(d.After))
	return diff
}

// comparedAccount is an account with the top-level key under which it is listed.
type comparedAccount struct {
	Section scalar              `yaml:"section" type:"section"`
	Account serviceAccountEntry `yaml:",inline"`
}

func exportComparedAccount(account *access.Account) comparedAccount {
	section := "users"
	if account.IsServiceAccount {
		section = "service_accounts"
	}
	return comparedAccount{Section: newScalar(section), Account: exportServiceAccount(account)}
}

// compareEntries compares each key of two structs of the same type. prefix precedes the names of the keys.
func (d *EntryDiff) compareEntries(prefix string, oldEntry, newEntry reflect.Value) {
	newEntry = dereference(newEntry)
	for field, oldValue := range iterateKeys(dereference(oldEntry)) {
		d.compareValues(prefix+field.Tag.Get("yaml"), field.Tag, oldValue, findKey(newEntry, field.Tag.Get("yaml")))
	}
}

// findKey returns the value of the key with the given name in entry, or the zero Value.
func findKey(entry reflect.Value, name string) reflect.Value {
	for field, value := range iterateKeys(entry) {
		if field.Tag.Get("yaml") == name {
			return value
		}
	}
	return reflect.Value{}
}

// compareValues compares two values of the key at path, whose field has the given tag.
func (d *EntryDiff) compareValues(path string, tag reflect.StructTag, oldValue, newValue reflect.Value) {
	switch oldTyped := oldValue.Interface().(type) {
	case scalar, []scalar:
		d.compareNodes(path, tag, encodeValue(oldValue, tag), encodeValue(newValue, tag))
	case allowlist:
		d.compareAllowlists(path, encodeValue(oldValue, tag), encodeValue(newValue, tag))
	case map[string]scalar:
		newTyped, _ := reflect.TypeAssert[map[string]scalar](newValue)
		for _, key := range d.limitKeys(listChangedKeys(oldTyped, newTyped)) {
			d.compareNodes(path+"."+key, tag, encodeScalar(oldTyped[key], tag), encodeScalar(newTyped[key], tag))
		}
	default:
		if oldValue.Kind() == reflect.Slice {
			d.compareLists(path, oldValue, newValue)
		} else {
			d.compareEntries(path+".", oldValue, newValue)
		}
	}
}

// nameKeys are the keys without a type tag whose values are names.
var nameKeys = []string{"username", "name", "path", "version", "group", "groups", "service_account"}

// compareNodes adds a change if oldNode and newNode, which are nil for an omitted key, differ.
func (d *EntryDiff) compareNodes(path string, tag reflect.StructTag, oldNode, newNode *yaml.Node) {
	oldText, newText := formatNode(oldNode), formatNode(newNode)
	if oldText == newText {
		return
	}
	// An omitted key is shown as its default, unless the change is that the default is stated, which locks it.
	if defaultText := tag.Get("default"); oldText != defaultText && newText != defaultText {
		oldText, newText = cmp.Or(oldText, defaultText), cmp.Or(newText, defaultText)
	}
	d.addChange(FieldChange{
		Field: path, Old: oldText, New: newText,
		IsAuditable: tag.Get("type") != "" || slices.Contains(nameKeys, tag.Get("yaml")),
	})
}

// compareAllowlists adds a change for each added and each removed item, or one change if either list is omitted.
func (d *EntryDiff) compareAllowlists(path string, oldList, newList *yaml.Node) {
	if oldList == nil || newList == nil {
		if oldList != newList {
			const allowsAll = "(all)"
			oldText, newText := cmp.Or(formatNode(oldList), allowsAll), cmp.Or(formatNode(newList), allowsAll)
			d.addChange(FieldChange{Field: path, Old: oldText, New: newText, IsAuditable: true})
		}
		return
	}
	indexItems := func(list *yaml.Node) map[string]string {
		items := map[string]string{}
		for _, item := range list.Content {
			items[item.Value] = item.Value
		}
		return items
	}
	oldItems, newItems := indexItems(oldList), indexItems(newList)
	for _, item := range d.limitKeys(listChangedKeys(oldItems, newItems)) {
		d.addChange(FieldChange{Field: path, Old: oldItems[item], New: newItems[item], IsAuditable: true})
	}
}

// compareLists compares two lists of entries, which it pairs by name.
func (d *EntryDiff) compareLists(path string, oldList, newList reflect.Value) {
	oldEntries, oldTexts := indexEntries(oldList)
	newEntries, newTexts := indexEntries(newList)
	for _, name := range d.limitKeys(listChangedKeys(oldTexts, newTexts)) {
		if oldEntry, newEntry := oldEntries[name], newEntries[name]; oldEntry.IsValid() && newEntry.IsValid() {
			d.compareEntries(path+"."+name+".", oldEntry, newEntry)
		} else {
			d.addChange(FieldChange{Field: path + "." + name, Old: oldTexts[name], New: newTexts[name]})
		}
	}
}

// indexEntries returns the entries in list and their text by name, which is the value of the first required key.
func indexEntries(list reflect.Value) (entries map[string]reflect.Value, texts map[string]string) {
	entries, texts = map[string]reflect.Value{}, map[string]string{}
	for _, entry := range list.Seq2() {
		for field, value := range iterateKeys(entry) {
			name, isScalar := reflect.TypeAssert[scalar](value)
			if _, isRequired := field.Tag.Lookup("required"); isRequired && isScalar {
				entries[name.value], texts[name.value] = entry, formatNode(encodeValue(entry, ""))
				break
			}
		}
	}
	return entries, texts
}

func (d *EntryDiff) addChange(change FieldChange) {
	change.Old, change.New = text.Truncate(change.Old, maxDiffValueLength), text.Truncate(change.New, maxDiffValueLength)
	d.Fields = append(d.Fields, change)
}

// limitKeys returns the first maxChangesPerKey of keys, and counts the others as omitted.
func (d *EntryDiff) limitKeys(keys []string) []string {
	d.OmittedCount += max(0, len(keys)-maxChangesPerKey)
	return keys[:min(len(keys), maxChangesPerKey)]
}

// listChangedKeys returns the sorted keys for which oldValues and newValues differ. The zero value is an absent key.
func listChangedKeys[Value comparable](oldValues, newValues map[string]Value) []string {
	isChanged := map[string]bool{}
	for _, values := range []map[string]Value{oldValues, newValues} {
		for key := range values {
			if oldValues[key] != newValues[key] {
				isChanged[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(isChanged))
}

// formatNode returns node as one line in the flow style of YAML, or the empty string if node is nil.
func formatNode(node *yaml.Node) string {
	if node == nil {
		return ""
	}
	items := convertItems(node.Content, formatNode)
	if node.Kind == yaml.SequenceNode {
		return "[" + strings.Join(items, ", ") + "]"
	}
	if node.Kind == yaml.MappingNode {
		var pairs []string
		for pair := range slices.Chunk(items, 2) {
			pairs = append(pairs, strings.Join(pair, ": "))
		}
		return "{" + strings.Join(pairs, ", ") + "}"
	}
	quoted := strconv.Quote(node.Value)
	if node.Value == "" || quoted != `"`+node.Value+`"` || strings.ContainsAny(node.Value, " ,[]{}") {
		return quoted
	}
	return node.Value
}
