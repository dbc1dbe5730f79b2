package server

import (
	"errors"

	brokererrors "example.com/broker/internal/errors"
)

// Outcome is the result of a check.
type Outcome string

// The outcomes. A warning is about a setting that works, but should be changed.
const (
	OutcomeOK      Outcome = "ok"
	OutcomeWarning Outcome = "warning"
	OutcomeFailed  Outcome = "failed"
)

// Finding is the result of one check of "broker doctor".
type Finding struct {
	Subject string  `json:"subject"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
	Remedy  string  `json:"remedy,omitempty"`
}

// findingList collects findings in the order of their checks.
type findingList []Finding

func (l *findingList) add(outcome Outcome, subject, detail, remedy string) {
	*l = append(*l, Finding{Subject: subject, Outcome: outcome, Detail: detail, Remedy: remedy})
}

func (l *findingList) addOK(subject, detail string) { l.add(OutcomeOK, subject, detail, "") }

func (l *findingList) addWarning(subject, detail, remedy string) {
	l.add(OutcomeWarning, subject, detail, remedy)
}

func (l *findingList) addFailure(subject, detail, remedy string) {
	l.add(OutcomeFailed, subject, detail, remedy)
}

// addError adds a failure whose detail is err. For a refusal it uses the cause, which the guidance omits.
func (l *findingList) addError(subject string, err error, remedy string) {
	if refusal, ok := errors.AsType[*brokererrors.Refusal](err); ok && refusal.Unwrap() != nil {
		err = refusal.Unwrap()
	}
	l.addFailure(subject, err.Error(), remedy)
}
