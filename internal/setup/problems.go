package setup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	brokererrors "example.com/broker/internal/errors"
)

const (
	maxReportedProblems = 50
	// maxMessageLength is in characters. A message should end with the invalid value, so that only that is truncated.
	maxMessageLength = 300
)

// validator collects the problems of a setup file. Each of its parse methods reads one value. If the value is invalid,
// the method records a problem and returns a placeholder, so that one pass finds every problem.
type validator struct {
	problems []problem
	sources  sourceMap
}

type problem struct {
	// line is a number in the sourceMap, or 0 if the problem concerns no single file.
	line    int
	message string
}

// addProblem records a problem at line, with a message formatted as by fmt.Sprintf.
func (v *validator) addProblem(line int, format string, args ...any) {
	v.problems = append(v.problems, problem{line: line, message: fmt.Sprintf(format, args...)})
}

func (v *validator) countProblems() int { return len(v.problems) }

// buildError returns a refusal that lists the first maxReportedProblems problems by line, or nil if there are none.
func (v *validator) buildError() error {
	if len(v.problems) == 0 {
		return nil
	}
	slices.SortFunc(v.problems, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.line, b.line), strings.Compare(a.message, b.message))
	})
	v.problems = slices.Compact(v.problems) // a problem under an anchor is recorded once per alias

	var messages []string
	for _, problem := range v.problems[:min(len(v.problems), maxReportedProblems)] {
		prefix := v.sources.formatPrefix(problem.line)
		messages = append(messages, fmt.Sprintf("%s%.*s", prefix, maxMessageLength, problem.message))
	}
	if omittedCount := len(v.problems) - maxReportedProblems; omittedCount > 0 {
		messages = append(messages, fmt.Sprintf("and %d more", omittedCount))
	}
	return brokererrors.NewInvalidSetup(messages)
}
