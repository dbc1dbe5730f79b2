// Package docs_test checks the Markdown files of the repository.
package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlockPattern = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpanPattern  = regexp.MustCompile("`[^`\n]*`")
	linkPattern      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingPattern   = regexp.MustCompile(`(?m)^#+ (.+)$`)
	// nonAnchorPattern matches the characters that GitHub and GitLab remove from a heading to form its anchor.
	nonAnchorPattern = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
)

var repository = os.DirFS("..")

const indexPath = "docs/README.md"

// link is a relative link. targetPath is relative to the repository root, and anchor may be empty.
type link struct {
	targetPath string
	anchor     string
}

func TestMarkdown_RelativeLinksResolve(t *testing.T) {
	for _, pagePath := range listPages(t, "*.md", "docs/*.md", "docs/*/*.md") {
		for _, link := range listLinks(t, pagePath) {
			_, err := fs.Stat(repository, link.targetPath)
			if assert.NoError(t, err, "link in %s", pagePath) && link.anchor != "" {
				assert.Contains(t, listAnchors(t, link.targetPath), link.anchor,
					"link from %s to %s", pagePath, link.targetPath)
			}
		}
	}
}

func TestIndex_LinksToEveryPage(t *testing.T) {
	linkedPaths := []string{indexPath}
	for _, link := range listLinks(t, indexPath) {
		linkedPaths = append(linkedPaths, link.targetPath)
	}
	assert.Subset(t, linkedPaths, listPages(t, "docs/*.md", "docs/*/*.md"))
}

// listPages returns the paths that match patterns. Each pattern must match at least one file.
func listPages(t *testing.T, patterns ...string) []string {
	t.Helper()
	var pagePaths []string
	for _, pattern := range patterns {
		matches, err := fs.Glob(repository, pattern)
		require.NoError(t, err)
		require.NotEmpty(t, matches, "files that match %s", pattern)
		pagePaths = append(pagePaths, matches...)
	}
	return pagePaths
}

// readPage returns the content of pagePath without its fenced code blocks.
func readPage(t *testing.T, pagePath string) string {
	t.Helper()
	content, err := fs.ReadFile(repository, pagePath)
	require.NoError(t, err)
	return codeBlockPattern.ReplaceAllString(string(content), "")
}

// listLinks returns the relative links and images in pagePath.
func listLinks(t *testing.T, pagePath string) []link {
	t.Helper()
	var links []link
	prose := codeSpanPattern.ReplaceAllString(readPage(t, pagePath), "")
	for _, match := range linkPattern.FindAllStringSubmatch(prose, -1) {
		relativePath, anchor, _ := strings.Cut(match[1], "#")
		switch {
		case relativePath == "":
			links = append(links, link{targetPath: pagePath, anchor: anchor})
		case !strings.Contains(relativePath, ":"): // an absolute URL has a scheme
			links = append(links, link{targetPath: path.Join(path.Dir(pagePath), relativePath), anchor: anchor})
		}
	}
	return links
}

// listAnchors returns the anchor of each heading in pagePath.
func listAnchors(t *testing.T, pagePath string) []string {
	t.Helper()
	var anchors []string
	for _, match := range headingPattern.FindAllStringSubmatch(readPage(t, pagePath), -1) {
		anchor := nonAnchorPattern.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(anchor, " ", "-"))
	}
	return anchors
}
