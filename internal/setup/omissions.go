package setup

import (
	"fmt"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
)

// Omission is a key that an entry omits, although the stored entry has members or flows under it.
type Omission struct {
	Kind access.NamespaceKind
	Path string
	// Key is "members", "flows" or "available_flows".
	Key string
	// Location is the file and the line of the entry, as a prefix for a message.
	Location string
}

// Describe returns a sentence that names the omission and the ways to resolve it.
func (o Omission) Describe(sessionCount int64) string {
	emptyValue := "[]"
	if o.Key == "members" {
		emptyValue = "{}"
	}
	return fmt.Sprintf("%sthe %s %s omits %q, which removes all of them and would end open sessions (%d). "+
		"List those to keep, or write \"%s: %s\".", o.Location, o.Kind, o.Path, o.Key, sessionCount, o.Key, emptyValue)
}

// RestoreOmittedKeys returns the omissions of f, and the directory that would result if they removed nothing. after is
// the result of f.Resolve(before, options), and is not modified. restored is nil if there is no omission.
func (f *File) RestoreOmittedKeys(
	before, after *directory.Entries, options Options,
) (restored *directory.Entries, omissions []Omission) {
	for kind, entry := range f.iterateNamespaces {
		id := entry.getReference(kind).ID
		stored := findNamespace(before, kind, id)
		if stored == nil {
			continue
		}
		namespace := *findNamespace(after, kind, id)
		keys := restoreNamespace(&namespace, entry, stored, after, options)
		if len(keys) == 0 {
			continue
		}
		if restored == nil {
			restored = after.Clone()
		}
		if kind == access.NamespaceGroup {
			restored.Groups[id] = new(*after.Groups[id])
			restored.Groups[id].Namespace = namespace
		} else {
			restored.Projects[id] = new(*after.Projects[id])
			restored.Projects[id].Namespace = namespace
		}
		location := f.sources.formatPrefix(entry.Path.line)
		for _, key := range keys {
			omissions = append(omissions, Omission{Kind: kind, Path: entry.Path.value, Key: key, Location: location})
		}
	}
	return restored, omissions
}

// restoreNamespace copies from stored to namespace the values whose keys entry omits, and returns those keys.
func restoreNamespace(
	namespace *directory.Namespace, entry *namespaceEntry, stored *directory.Namespace, after *directory.Entries,
	options Options,
) (keys []string) {
	if entry.Members == nil && !stored.Members.IsZero() && options.GitLabUsers == nil {
		namespace.Members = stored.Members
		keys = append(keys, "members")
	}
	stated := slices.Concat(namespace.Consumers, namespace.AvailableConsumers)
	listLost := func(consumers []access.Consumer) []access.Consumer {
		return slices.DeleteFunc(slices.Clone(consumers), func(consumer access.Consumer) bool {
			hasSameFlow := func(other access.Consumer) bool { return other.FlowID == consumer.FlowID }
			return after.Flows[consumer.FlowID] == nil || slices.ContainsFunc(stated, hasSameFlow)
		})
	}
	if lost := listLost(stored.Consumers); entry.Flows == nil && len(lost) > 0 {
		namespace.Consumers = lost
		keys = append(keys, "flows")
	}
	if lost := listLost(stored.AvailableConsumers); entry.AvailableFlows == nil && len(lost) > 0 {
		namespace.AvailableConsumers = lost
		keys = append(keys, "available_flows")
	}
	return keys
}
