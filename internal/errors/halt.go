package errors

import (
	"cmp"
	"net/url"
	"strings"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// HaltDetails describes a halt to a caller whom it refuses.
type HaltDetails struct {
	// Scope is "everything", or the flag of "broker resume" that takes Name, such as "group".
	Scope, Name string
	// Reason is the text of whoever created the halt. IsReasonPrivate keeps it out of the log and the audit trail.
	Reason          string
	IsReasonPrivate bool
	// LiftedBy is the least powerful party that can lift the halt. OwnerGroup is the group of FixedByGroupOwner.
	LiftedBy   ResponsibleParty
	OwnerGroup string
}

// NewHalted refuses a flow that halt covers.
func NewHalted(location FlowLocation, halt HaltDetails) *Refusal {
	variant := VariantDefault
	remedy := Remedy{party: FixedByOperator, arguments: halt.listResumeArguments(), consolePath: "/admin"}
	switch halt.LiftedBy {
	case FixedByGroupOwner:
		variant, location.Group = VariantGroupLevel, halt.OwnerGroup
		remedy.namespace = Namespace{Path: halt.OwnerGroup, IsGroup: true}
	case FixedByProjectMaintainer:
		variant, remedy.namespace = VariantProjectManagement, Namespace{Path: location.Project}
	default:
	}
	if variant != VariantDefault {
		remedy.party = halt.LiftedBy
		remedy.consolePath = "/halts?" + url.Values{"scope": {halt.Scope}, "name": {halt.Name}}.Encode()
	}
	return location.newRefusal(brokerv1.Reason_HALTED, variant,
		newEntry("halt", strings.TrimSpace(halt.Scope+" "+halt.Name)),
		MetadataEntry{Key: "halt_reason", Value: cmp.Or(halt.Reason, "none given"), Private: halt.IsReasonPrivate},
	).WithRemedy(remedy)
}

// listResumeArguments returns the arguments of the broker command that lifts h.
func (h HaltDetails) listResumeArguments() []string {
	switch {
	case h.Name == "":
		return []string{"resume"}
	case strings.HasPrefix(h.Name, "-"): // as a separate argument, it would be parsed as a flag
		return []string{"resume", "--" + h.Scope + "=" + h.Name}
	}
	return []string{"resume", "--" + h.Scope, h.Name}
}
