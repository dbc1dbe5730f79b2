package gitlabproxy

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

const maxBranchNameBytes = 255

// invalidRefNamePattern matches the characters and sequences that git-check-ref-format(1) forbids in a ref name.
var invalidRefNamePattern = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|[/.]$|\.lock(/|$)`)

// getBranchPrefix returns the prefix of every branch that the session may write.
func (s *SessionClient) getBranchPrefix() string {
	return access.FormatBranchPrefix(s.caller.Job.SessionID)
}

// isSessionBranch reports whether name is a valid branch name with the session's prefix.
func (s *SessionClient) isSessionBranch(name string) bool {
	isValid := len(name) <= maxBranchNameBytes && utf8.ValidString(name) && !invalidRefNamePattern.MatchString(name)
	return isValid && strings.HasPrefix(name, s.getBranchPrefix())
}

// checkBranchName refuses name unless the session may write that branch.
func (s *SessionClient) checkBranchName(name string) error {
	if !s.isSessionBranch(name) {
		return brokererrors.NewForbiddenRequest(
			fmt.Sprintf("write %.100q: its branches begin with %s", name, s.getBranchPrefix()))
	}
	return nil
}
