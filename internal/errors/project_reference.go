package errors

// This file keeps the credentials that a project's URL can contain out of refusals, and therefore out of logs.

import (
	"regexp"
	"strings"
)

var (
	// passwordPattern matches "user:password@" after the scheme is removed. The password can contain any character,
	// even unescaped, but a port that is followed by a path does not match.
	passwordPattern = regexp.MustCompile(`^[^/\[]*:(\d*[^\d/].*|\d*)@`)
	schemePattern   = regexp.MustCompile(`^[\w+.-]+://`)
	// userInfoPattern matches everything up to a host that follows "@". Its group is the scheme.
	userInfoPattern = regexp.MustCompile(`^([\w+.-]+://)?.*(?:@|%40)`)
	// locationEndPattern matches the start of a query, a fragment or a resource's path, and all that follows.
	locationEndPattern = regexp.MustCompile(`(?s)([?#]|%3[fF]|/-/).*`)
)

// CheckProject validates the field "project", whose reference is a path, an ID, a URL or a Git remote.
func (v *Violations) CheckProject(reference string) { v.CheckProjectField("project", reference) }

// CheckProjectField records a violation of field unless reference, apart from surrounding white space, is one short
// line without a password.
func (v *Violations) CheckProjectField(field, reference string) {
	trimmed := strings.TrimSpace(reference)
	v.CheckName(field, trimmed)
	switch {
	case trimmed == "" && reference != "":
		v.Add(field, "must not be only white space")
	case strings.Contains(trimmed, "@") && passwordPattern.MatchString(schemePattern.ReplaceAllString(trimmed, "")):
		v.Add(field, "must be a URL without a password")
	}
}

// newProjectEntry returns the metadata entry for reference, a caller's input. It omits the user information and the
// query of a URL, because either can be a token.
func newProjectEntry(reference string) MetadataEntry {
	location := locationEndPattern.ReplaceAllString(strings.TrimSpace(reference), "")
	return newEntry("project", userInfoPattern.ReplaceAllString(location, "$1"))
}
