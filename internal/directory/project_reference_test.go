package directory

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
)

var testInstanceURL = &url.URL{Scheme: "https", Host: "gitlab.example", Path: "/gitlab"}

// projectSpellings has each form of a reference. PATH stands for the project's path, and ROOT for GitLab's path prefix.
var projectSpellings = []string{
	"PATH", " PATH", "PATH ", "\tPATH\r\n", "\u00a0PATH", "PATH/", "/PATH", "PATH.git", " /PATH.git/ ", "PATH/-/issues/1",
	"PATH#12", "git@gitlab.example:PATH.git", "git@gitlab.example:/PATH", "gitlab.example:/PATH.git",
	"ssh://git@gitlab.example/PATH.git", "ssh://git@altssh.gitlab.example:443/PATH.git",
	"git+ssh://git@gitlab.example/PATH.git", "gitlab.exampleROOT/PATH", "gitlab.example:8443ROOT/PATH/",
	"https://gitlab.exampleROOT/PATH", "HTTP://GITLAB.example:8080ROOT/PATH.git",
	"https://ada@gitlab.exampleROOT/PATH.git", "https://gitlab.exampleROOT/PATH?ref_type=heads",
	"https://gitlab.exampleROOT/PATH/-/tree/main?ref_type=heads#readme",
	"https://gitlab.exampleROOT/PATH/-/blob/main/node_modules/@types/100%.txt",
}

func newViewOfTestInstance() *View {
	client := &gitlab.CachingClient{Client: &gitlab.Client{URL: testInstanceURL}}
	return NewView(newTestEntries(), Options{GitLab: client})
}

func mustNormalize(t *testing.T, view *View, reference string) string {
	t.Helper()
	actual, err := view.NormalizeProjectReference(reference)
	require.NoError(t, err, reference)
	return actual
}

func FuzzNormalizeProjectReference_AcceptsEverySpelling(f *testing.F) {
	for _, path := range []string{"acme/web/shop", "ACME/Store.v2", "360/7", "acme/.github", "a_b/c-d"} {
		f.Add(path)
	}
	viewsByRoot := map[string]*View{"": NewView(newTestEntries(), Options{}), "/gitlab": newViewOfTestInstance()}
	f.Fuzz(func(t *testing.T, path string) {
		topGroup, _, _ := strings.Cut(path, "/")
		if !projectPathPattern.MatchString(path) || strings.HasSuffix(path, ".git") ||
			hostNamePattern.MatchString(topGroup) {
			return
		}
		for root, view := range viewsByRoot {
			replacer := strings.NewReplacer("PATH", path, "ROOT", root)
			for _, spelling := range projectSpellings {
				assert.Equal(t, path, mustNormalize(t, view, replacer.Replace(spelling)), spelling)
			}
			assert.Equal(t, path, mustNormalize(t, view, url.PathEscape(path)))
		}
	})
}

func FuzzNormalizeProjectReference_ReturnsInputOrProjectPath(f *testing.F) {
	for _, seed := range append([]string{"", "7", "/7", "https://h/7", "%zz", "://", "a@b:"}, projectSpellings...) {
		f.Add(seed)
	}
	views := []*View{NewView(newTestEntries(), Options{}), newViewOfTestInstance()}
	f.Fuzz(func(t *testing.T, reference string) {
		for _, view := range views {
			actual, err := view.NormalizeProjectReference(reference)
			if err != nil {
				assert.True(t, view.UsesGitLab())
				assert.Equal(t, brokerv1.Reason_PROJECT_NOT_FOUND, brokererrors.GetReason(err))
			} else if actual != strings.TrimSpace(reference) {
				assert.Regexp(t, projectPathPattern, actual)
			}
		}
	})
}

func TestNormalizeProjectReference_LeavesOtherInputUnchanged(t *testing.T) {
	t.Parallel()
	view := NewView(newTestEntries(), Options{})
	for _, reference := range []string{
		"10", "10/", "/10", "10.git", "%310", "https://h.example/10", "git@h.example:10.git", "//x/acme/shop",
		"../acme/shop", "acme/../acme/shop", "x:acme/shop", "file:///acme/shop", "acme%252Fshop",
	} {
		assert.Equal(t, reference, mustNormalize(t, view, reference))
	}
}

func TestNormalizeProjectReference_PrefersStoredNames(t *testing.T) {
	t.Parallel()
	entries := newTestEntries()
	entries.Groups[acmeID].Slug = "acme.example"
	entries.Projects[10].Slug = "shop.git"
	view := NewView(entries, Options{})
	assert.Equal(t, "acme.example/web/shop.git", mustNormalize(t, view, "acme.example/web/shop.git"))
	assert.Equal(t, "acme.example/web/missing", mustNormalize(t, view, "acme.example/web/missing"))
	assert.Equal(t, "web/missing", mustNormalize(t, view, "other.example/web/missing"))
}

func TestNormalizeProjectReference_RejectsOtherHostOnlyWithGitLab(t *testing.T) {
	t.Parallel()
	for _, reference := range []string{
		"https://other.example/acme/shop", "https://pages.gitlab.example/acme/shop", "https://gitlab.example/acme/shop",
		"git@other.example:acme/shop.git", "ssh://git@notgitlab.example/acme/shop", "other.example:8443/acme/shop",
	} {
		_, err := newViewOfTestInstance().NormalizeProjectReference(reference)
		require.ErrorContains(t, err, "is not on https://gitlab.example/gitlab", reference)
		assert.Equal(t, "acme/shop", mustNormalize(t, NewView(newTestEntries(), Options{}), reference))
	}
}

func TestParseProjectURL_RequiresProjectOnInstance(t *testing.T) {
	t.Parallel()
	for rawURL, expected := range map[string]*ProjectURL{
		"https://gitlab.example/gitlab/acme/shop/":                        {ProjectPath: "acme/shop"},
		"http://GITLAB.example:8080/gitlab/acme/shop.git":                 {ProjectPath: "acme/shop"},
		"https://gitlab.example/gitlab/acme/shop/-/merge_requests/3#note": {"acme/shop", "merge_requests/3"},
		//nolint:gocritic // The white space is the input under test.
		" https://gitlab.example/gitlab/acme/shop/-/issues/4?a=b\n": {"acme/shop", "issues/4"},
		"https://other.example/gitlab/acme/shop":                    nil,
		"https://gitlab.example/gitlab2/acme/shop":                  nil,
		"https://gitlab.example/gitlab/groups/acme/web":             nil,
		"https://gitlab.example/gitlab/acme":                        nil,
		"acme/shop":                                                 nil,
	} {
		actual, isProject := ParseProjectURL(rawURL, testInstanceURL)
		if assert.Equal(t, expected != nil, isProject, rawURL) && isProject {
			assert.Equal(t, *expected, actual)
		}
	}
}
