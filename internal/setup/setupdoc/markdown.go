package main

import (
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strings"
)

//go:embed introduction.md
var introduction string

// section documents one kind of entry.
type section struct {
	title string
	// paths are where the entry can appear, such as "groups[].flows[]".
	paths []string
	keys  []key
}

// writeMarkdown writes the reference page of a file with the top-level keys to w.
func writeMarkdown(w io.Writer, keys []key) error {
	var page strings.Builder
	page.WriteString(introduction)
	for _, s := range appendSections([]*section{{title: "Top level", keys: keys}}, "", keys) {
		fmt.Fprintf(&page, "\n## %s\n\n", s.title)
		if len(s.paths) > 0 {
			fmt.Fprintf(&page, "The keys of `%s`.\n\n", strings.Join(s.paths, "`, `"))
		}
		page.WriteString("| Key | Type | Default | Description |\n|---|---|---|---|\n")
		for _, k := range s.keys {
			defaultText := k.formatDefault()
			if k.isRequired {
				defaultText = "**required**"
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", k.name, formatType(k), defaultText, k.help)
		}
	}
	_, err := io.WriteString(w, page.String())
	return err
}

// appendSections appends to sections one section for each kind of entry under keys, depth first. pathPrefix is the path
// of the entry that has keys.
func appendSections(sections []*section, pathPrefix string, keys []key) []*section {
	for _, k := range keys {
		if k.children == nil {
			continue
		}
		path := pathPrefix + k.name
		if k.container == containerList {
			path += "[]"
		}
		index := slices.IndexFunc(sections, func(s *section) bool { return s.title == k.section })
		if index >= 0 {
			sections[index].paths = append(sections[index].paths, path)
		} else {
			sections = append(sections, &section{title: k.section, paths: []string{path}, keys: k.children})
		}
		sections = appendSections(sections, path+".", k.children)
	}
	return sections
}

// formatType returns the type of the value of k, as Markdown.
func formatType(k key) string {
	element := k.scalarType.name
	if k.children != nil {
		anchor := strings.ReplaceAll(strings.ToLower(k.section), " ", "-")
		element = fmt.Sprintf("[%s](#%s)", k.section, anchor)
	} else if k.scalarType.enumValues != nil {
		element = "`" + strings.Join(k.scalarType.enumValues, "` \\| `") + "`"
	}
	switch k.container {
	case containerList:
		return "list of " + element
	case containerMap:
		return "map to " + element
	default:
		return element
	}
}
