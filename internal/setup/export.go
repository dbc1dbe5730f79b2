package setup

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/broker/internal/directory"
)

// exportBatchSize is the number of entries that are YAML nodes at the same time, which bounds the memory of an export.
const exportBatchSize = 500

// Export returns a setup file in YAML that resolves to entries.
//
// gitLabUsernames is nil unless GitLab is the directory. It then maps the results of ListSeatIDs to usernames, and the
// file has none of the keys that GitLab supplies.
func Export(entries *directory.Entries, gitLabUsernames map[int64]string) (string, error) {
	file := exporter{current: entries, gitLabUsernames: gitLabUsernames}.exportFile()
	if gitLabUsernames != nil {
		file.removeGitLabManagedKeys()
	}
	var sections []string
	for field, list := range reflect.ValueOf(file).Elem().Fields() {
		if !field.IsExported() || list.Len() == 0 {
			continue
		}
		section, err := formatSection(field, list)
		if err != nil {
			return "", fmt.Errorf("encode %s as YAML: %w", field.Tag.Get("yaml"), err)
		}
		sections = append(sections, section)
	}
	return cmp.Or(strings.Join(sections, "\n"), "{}\n"), nil
}

// ListSeatIDs returns the distinct user IDs in the seats of all groups in entries, sorted.
func ListSeatIDs(entries *directory.Entries) []int64 {
	isSeat := map[int64]bool{}
	for _, group := range entries.Groups {
		if group.Settings != nil {
			for _, id := range group.Settings.Seats {
				isSeat[id] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(isSeat))
}

// exportFile converts all entries. Groups and projects are ordered by path, services by name, and the others by ID.
func (e exporter) exportFile() *File {
	file := &File{
		Services:       convertItems(listByKey(e.current.Services), e.exportService),
		ModelProviders: convertItems(listByKey(e.current.ModelProviders), exportModelProvider),
		Flows:          convertItems(listByKey(e.current.Flows), e.exportFlow),
	}
	for _, account := range listByKey(e.current.Accounts) {
		if account.IsServiceAccount {
			file.ServiceAccounts = append(file.ServiceAccounts, exportServiceAccount(account))
		} else {
			file.Users = append(file.Users, exportUser(account))
		}
	}
	for _, group := range e.current.Groups {
		file.Groups = append(file.Groups, e.exportGroup(e.current, group))
	}
	for _, project := range e.current.Projects {
		file.Projects = append(file.Projects, e.exportProject(e.current, project))
	}
	slices.SortFunc(file.Groups, func(a, b groupEntry) int { return comparePaths(a.Namespace, b.Namespace) })
	slices.SortFunc(file.Projects, func(a, b projectEntry) int { return comparePaths(a.Namespace, b.Namespace) })
	return file
}

func comparePaths(a, b namespaceEntry) int { return strings.Compare(a.Path.value, b.Path.value) }

// removeGitLabManagedKeys removes the values that were stored before GitLab became the directory, and have no effect.
func (f *File) removeGitLabManagedKeys() {
	f.Users = nil
	for _, entry := range f.iterateNamespaces {
		entry.Members = nil
	}
	for i := range f.Projects {
		f.Projects[i].Visibility, f.Projects[i].Archived = scalar{}, scalar{}
	}
}

// formatSection returns the top-level key of field, with the entries in list.
func formatSection(field reflect.StructField, list reflect.Value) (string, error) {
	var section strings.Builder
	section.WriteString(field.Tag.Get("yaml") + ":\n")
	for start := 0; start < list.Len(); start += exportBatchSize {
		batch := encodeValue(list.Slice(start, min(start+exportBatchSize, list.Len())), field.Tag)
		selectStyles(batch)
		encoded, err := dumpNode(batch)
		if err != nil {
			return "", err
		}
		for line := range strings.Lines(encoded) {
			if line != "\n" {
				section.WriteString("  ")
			}
			section.WriteString(line)
		}
	}
	return section.String(), nil
}

func dumpNode(node *yaml.Node) (string, error) {
	encoded, err := yaml.Dump(node, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	return string(encoded), err
}
