package gitlabproxy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	brokererrors "example.com/broker/internal/errors"
)

// routePattern is the path of a REST route, relative to a project. The segment "#" matches an ID, "*" matches a name,
// and any other segment matches only itself. The empty pattern matches the project.
type routePattern string

var (
	// idSegmentPattern matches a positive decimal integer, without leading zeros, that fits in an int64.
	idSegmentPattern = regexp.MustCompile(`^[1-9]\d{0,17}$`)
	// unsafePathSegmentPattern matches what a reverse proxy in front of GitLab might normalize or decode a second time:
	// a path component that is empty, "." or "..", a backslash, or a percent-encoded byte.
	unsafePathSegmentPattern = regexp.MustCompile(`(^|/)\.{0,2}(/|$)|\\|%[[:xdigit:]]{2}`)
)

// matchesPath reports whether the decoded path segments match p.
func (p routePattern) matchesPath(segments []string) bool {
	patternSegments := strings.FieldsFunc(string(p), func(r rune) bool { return r == '/' })
	return slices.EqualFunc(patternSegments, segments, matchesSegment)
}

func matchesSegment(patternSegment, segment string) bool {
	switch patternSegment {
	case "#":
		return idSegmentPattern.MatchString(segment)
	case "*":
		return isSafeNameSegment(segment)
	}
	return patternSegment == segment
}

// isSafeNameSegment reports whether segment, such as a file path or a branch name, cannot change the route to which a
// request resolves.
func isSafeNameSegment(segment string) bool {
	return utf8.ValidString(segment) &&
		!strings.ContainsFunc(segment, unicode.IsControl) &&
		!unsafePathSegmentPattern.MatchString(segment)
}

// newUnknownRouteError refuses a request whose method and path segments match no allowed route.
func newUnknownRouteError(method string, segments []string) error {
	return brokererrors.NewForbiddenRequest(
		fmt.Sprintf("use %.16s %.200q, which is not a route that the proxy allows", method, strings.Join(segments, "/")))
}
