// Package errors defines refusals: the errors that the broker returns to its callers. Import it as brokererrors.
//
// Each refusal has a typed constructor, such as NewRoleTooLow. The constructor selects a reason and a variant, and
// reasonTable supplies the RPC code, the responsible party, the retry flag and the guidance.
package errors

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// Refusal is an error that is safe to send to a caller. It is immutable: its With methods return copies.
type Refusal struct {
	Reason  brokerv1.Reason
	Variant Variant
	// Violations lists the invalid fields of an INVALID_ARGUMENT refusal.
	Violations []Violation
	// RetryAfter is the delay before a retry, or zero if it is unknown.
	RetryAfter time.Duration

	metadata []MetadataEntry
	// additional holds the other refusals that apply to the same call.
	additional []*Refusal
	// choices is a sentence after the template that lists flows, versions or sessions. It may be empty.
	choices string
	// startOutcome is the last sentence of a refused start's guidance. It says whether a session may exist.
	startOutcome string
	cause        error

	// remedy is nil if the responsible party is that of the template, and there is no command or page.
	remedy     *Remedy
	deployment Deployment
	// canCallerFix reports whether the caller is the party of the remedy.
	canCallerFix bool
}

// MetadataEntry is a value that is inserted into the guidance and sent to the caller as metadata.
type MetadataEntry struct {
	Key, Value string
	// Private keeps the entry out of the log.
	Private bool
}

// newRefusal returns a refusal whose guidance is the template of reason and variant, filled in from metadata.
func newRefusal(reason brokerv1.Reason, variant Variant, metadata ...MetadataEntry) *Refusal {
	return &Refusal{Reason: reason, Variant: variant, metadata: metadata}
}

func newEntry(key, value string) MetadataEntry { return MetadataEntry{Key: key, Value: value} }

// Join combines refusals, which must not be empty. The first supplies the reason, and the guidance covers them all.
func Join(refusals []*Refusal) *Refusal {
	joined := *refusals[0]
	joined.additional = refusals[1:]
	return &joined
}

// WithRetryAfter returns a copy of r that tells the caller to retry after delay.
func (r Refusal) WithRetryAfter(delay time.Duration) *Refusal {
	r.RetryAfter = delay
	return &r
}

// WithCause returns a copy of r that wraps cause. The cause is logged, and never sent to the caller.
func (r Refusal) WithCause(cause error) *Refusal {
	r.cause = cause
	return &r
}

// Unwrap returns the error that was passed to WithCause.
func (r *Refusal) Unwrap() error { return r.cause }

// Error returns the guidance: what was refused, why, who can fix it, and whether to retry.
func (r *Refusal) Error() string {
	sentences := []string{r.expandTemplate()}
	for _, additional := range r.additional {
		sentences = append(sentences, "Also: "+additional.expandTemplate())
	}
	if contact := r.GetOperatorContact(); contact != "" {
		sentences = append(sentences, "To reach an operator: "+strings.TrimSuffix(contact, ".")+".")
	}
	if r.startOutcome != "" {
		sentences = append(sentences, r.startOutcome)
	}
	return strings.Join(sentences, " ")
}

// GetCode returns the RPC status code of the reason.
func (r *Refusal) GetCode() connect.Code { return reasonTable[r.Reason].code }

// IsRetryable reports whether the same call may succeed later without a change to any setting.
func (r *Refusal) IsRetryable() bool {
	definition := reasonTable[r.Reason]
	return definition.retryable && !slices.Contains(definition.nonRetryableVariants, r.Variant)
}

// ListMetadata returns the metadata of r and of the refusals joined to it, with one entry for each key.
func (r *Refusal) ListMetadata() []MetadataEntry {
	metadata := slices.Clip(r.metadata)
	for _, additional := range r.additional {
		for _, entry := range additional.metadata {
			if !slices.ContainsFunc(metadata, func(listed MetadataEntry) bool { return listed.Key == entry.Key }) {
				metadata = append(metadata, entry)
			}
		}
	}
	return metadata
}

// ListAdditionalReasons returns the reason names of the refusals joined to r. The result is never nil.
func (r *Refusal) ListAdditionalReasons() []string {
	names := make([]string, len(r.additional))
	for i, additional := range r.additional {
		names[i] = additional.Reason.String()
	}
	return names
}

func (r *Refusal) getTemplate() guidanceTemplate { return reasonTable[r.Reason].guidance[r.Variant] }

func (r *Refusal) expandTemplate() string {
	guidance := os.Expand(r.getTemplate().text, r.expandPlaceholder)
	if r.HasChoices() {
		guidance += " " + r.choices
	}
	return guidance
}

// expandPlaceholder returns the text for ${key}. An unknown key is left as it is, which TestRefusals_Render detects.
func (r *Refusal) expandPlaceholder(key string) string {
	switch key {
	case "violations":
		return Violations(r.Violations).String()
	case "ask":
		return r.formatAsk()
	case "Ask":
		ask := r.formatAsk()
		return strings.ToUpper(ask[:1]) + ask[1:]
	case "how":
		return r.formatHow()
	}
	for _, entry := range r.metadata {
		if entry.Key == key {
			return entry.Value
		}
	}
	return "${" + key + "}"
}

// ToRefusal converts a non-nil err to the refusal that the caller receives. A context error becomes
// DEPENDENCY_UNAVAILABLE. Any other error that is not a refusal becomes INTERNAL, and its text appears only in the log.
func ToRefusal(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return NewUnavailable(DependencyTimeout, err)
	}
	return NewInternal(err)
}

// GetReason returns the reason of err, or REASON_UNSPECIFIED if err is nil or not a refusal.
func GetReason(err error) brokerv1.Reason {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Reason
	}
	return brokerv1.Reason_REASON_UNSPECIFIED
}

// IsRefusal reports whether err is or wraps a *Refusal.
func IsRefusal(err error) bool { return GetReason(err) != brokerv1.Reason_REASON_UNSPECIFIED }

// IsDenial reports whether err is a decision about the request. It is false for a failure to decide, such as an outage.
func IsDenial(err error) bool {
	refusal, isRefusal := errors.AsType[*Refusal](err)
	if !isRefusal {
		return false
	}
	definition := reasonTable[refusal.Reason]
	return !definition.isFailure && !slices.Contains(definition.failureVariants, refusal.Variant)
}
