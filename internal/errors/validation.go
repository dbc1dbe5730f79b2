package errors

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// maxNameBytes is the longest path or name that a request may contain.
const maxNameBytes = 1024

// Violation names a request field and the rule that its value breaks, such as "goal" and "is missing".
type Violation struct {
	Field, Rule string
	// Verbatim marks a Field that was copied from the request, so that a transport must not rename it.
	Verbatim bool
}

// Violations collects the invalid fields of a request, so that one refusal reports them all.
type Violations []Violation

// Add records that field breaks rule.
func (v *Violations) Add(field, rule string) { *v = append(*v, Violation{Field: field, Rule: rule}) }

// CheckText records a violation of field if value exceeds maxCharacters or maxBytes, or if it cannot be stored in
// Postgres and in an environment variable.
func (v *Violations) CheckText(field, value string, maxCharacters, maxBytes int) {
	if characterCount := utf8.RuneCountInString(value); characterCount > maxCharacters {
		v.Add(field, fmt.Sprintf("has %d characters, and can have at most %d", characterCount, maxCharacters))
	} else if len(value) > maxBytes {
		v.Add(field, fmt.Sprintf("has %d bytes, and can have at most %d", len(value), maxBytes))
	}
	if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
		v.Add(field, "must be UTF-8 text without NUL")
	}
}

// CheckName records a violation of field unless name is one short line, which guidance can safely quote.
func (v *Violations) CheckName(field, name string) {
	if len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		v.Add(field, fmt.Sprintf("must be one line of at most %d bytes", maxNameBytes))
	}
}

// ToError returns an INVALID_ARGUMENT refusal that lists the violations, or nil if there are none.
func (v Violations) ToError() error {
	if len(v) == 0 {
		return nil
	}
	return &Refusal{Reason: brokerv1.Reason_INVALID_ARGUMENT, Violations: v}
}

// String returns the violations separated by semicolons.
func (v Violations) String() string {
	descriptions := make([]string, len(v))
	for i, violation := range v {
		descriptions[i] = strings.TrimSpace(violation.Field + " " + violation.Rule)
	}
	return strings.Join(descriptions, "; ")
}

// CountTrue returns how many of conditions are true. It is used to validate mutually exclusive fields.
func CountTrue(conditions ...bool) int {
	count := 0
	for _, condition := range conditions {
		if condition {
			count++
		}
	}
	return count
}

// NewInvalidField refuses a request whose field breaks rule.
func NewInvalidField(field, rule string) *Refusal {
	return &Refusal{Reason: brokerv1.Reason_INVALID_ARGUMENT, Violations: []Violation{{Field: field, Rule: rule}}}
}

// NewBodyTooLarge refuses a request whose body exceeds maxBytes.
func NewBodyTooLarge(maxBytes int64) *Refusal {
	return NewInvalidField("body", fmt.Sprintf("is larger than the limit of %d bytes", maxBytes))
}

// NewInvalidSetup refuses a setup file. Each of problems is printed on its own line.
func NewInvalidSetup(problems []string) *Refusal {
	return newRefusal(brokerv1.Reason_INVALID_ARGUMENT, VariantInvalidSetup,
		newEntry("problems", strings.Join(problems, "\n")))
}

// NewUnsafeSetup refuses a setup whose changes are probably mistakes. Each of hazards is printed on its own line.
func NewUnsafeSetup(hazards []string) *Refusal {
	return newRefusal(brokerv1.Reason_INVALID_ARGUMENT, VariantUnsafeSetup,
		newEntry("hazards", strings.Join(hazards, "\n")))
}
