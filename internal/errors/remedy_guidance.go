package errors

import (
	"cmp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// This file resolves the Remedy of a refusal for one deployment and one caller.

// Deployment holds the configuration on which a remedy depends.
type Deployment struct {
	// PublicURL is the base URL of the console. GitLabURL is set if GitLab is the directory.
	PublicURL, GitLabURL string
	// OperatorContact says how to reach the operator. It may be empty.
	OperatorContact string
}

// Authority describes who can carry out a remedy.
type Authority struct {
	// Namespace is the project whose Maintainers, or the group whose Owners, can. Its path is empty if there is none.
	Namespace Namespace
	// IncludesAdmin reports whether the token of an admin can.
	IncludesAdmin bool
}

// WithDeployment returns a copy of r whose remedies are those of deployment.
func (r *Refusal) WithDeployment(deployment Deployment) *Refusal {
	return r.mapJoined(func(refusal *Refusal) { refusal.deployment = deployment })
}

// WithCallerAuthority returns a copy of r that tells the caller to carry out each remedy for which hasAuthority returns
// true. Call WithDeployment first, because the deployment selects the remedy.
func (r *Refusal) WithCallerAuthority(hasAuthority func(Authority) bool) *Refusal {
	return r.mapJoined(func(refusal *Refusal) {
		if refusal.getTemplate().hasRemedy() {
			remedy := refusal.getRemedy()
			isInGitLab := refusal.remedy != nil && refusal.remedy.withGitLab != nil && refusal.deployment.GitLabURL != ""
			refusal.canCallerFix = hasAuthority(Authority{Namespace: remedy.namespace, IncludesAdmin: !isInGitLab})
		}
	})
}

// mapJoined copies r and the refusals joined to it, and applies edit to each copy.
func (r Refusal) mapJoined(edit func(*Refusal)) *Refusal {
	edit(&r)
	r.additional = slices.Clone(r.additional)
	for i, additional := range r.additional {
		r.additional[i] = additional.mapJoined(edit)
	}
	return &r
}

// getRemedy returns the remedy that applies in the deployment of r.
func (r *Refusal) getRemedy() Remedy {
	switch {
	case r.remedy == nil:
		return Remedy{party: r.getTemplate().fixedBy}
	case r.remedy.withGitLab != nil && r.deployment.GitLabURL != "":
		return *r.remedy.withGitLab
	}
	return *r.remedy
}

// GetResponsibleParty returns who can remove the cause. If the guidance first asks the caller to correct the request,
// that is the caller, whoever may have to help.
func (r *Refusal) GetResponsibleParty() ResponsibleParty {
	if r.getTemplate().fixedBy == FixedByCaller {
		return FixedByCaller
	}
	return r.getRemedy().party
}

// GetFixCommand returns the command that removes the cause, quoted for a POSIX shell, or the empty string.
func (r *Refusal) GetFixCommand() string {
	arguments := r.getRemedy().arguments
	if len(arguments) == 0 {
		return ""
	}
	return "broker " + shellescape.QuoteCommand(arguments)
}

// GetFixURL returns the page on which the cause can be removed, or the empty string.
func (r *Refusal) GetFixURL() string {
	switch remedy := r.getRemedy(); {
	case remedy.gitLabPath != "":
		return strings.TrimSuffix(r.deployment.GitLabURL, "/") + remedy.gitLabPath
	case remedy.consolePath != "" && r.deployment.PublicURL != "":
		return strings.TrimSuffix(r.deployment.PublicURL, "/") + remedy.consolePath
	}
	return ""
}

// GetOperatorContact returns how to reach the operator, if the guidance sends the caller there, or the empty string.
func (r *Refusal) GetOperatorContact() string {
	if r.deployment.OperatorContact != "" && r.needsOperator() {
		return r.deployment.OperatorContact
	}
	return ""
}

func (r *Refusal) needsOperator() bool {
	remedy := r.getRemedy()
	isNamed := remedy.party == FixedByOperator || strings.Contains(r.getTemplate().text+remedy.instruction, "operator")
	return (isNamed && !r.canCallerFix) || slices.ContainsFunc(r.additional, (*Refusal).needsOperator)
}

// formatAsk returns the text for ${ask}, which is followed by a verb: "ask an operator to", or "you can".
func (r *Refusal) formatAsk() string {
	remedy := r.getRemedy()
	if r.canCallerFix || remedy.party == FixedByCaller {
		return "you can"
	}
	var name string
	switch remedy.party {
	case FixedByProjectMaintainer:
		name = "a Maintainer of the project"
	case FixedByGroupOwner:
		name = strings.TrimSpace("an Owner of the group " + remedy.namespace.Path)
	default:
		name = "an operator"
	}
	return "ask " + cmp.Or(remedy.partyName, name) + " to"
}

// formatHow returns the text for ${how}, which follows the description of the change. It may be empty.
func (r *Refusal) formatHow() string {
	var methods []string
	if command := r.GetFixCommand(); command != "" {
		methods = append(methods, " with `"+command+"`")
	}
	if pageURL := r.GetFixURL(); pageURL != "" {
		methods = append(methods, " at "+pageURL)
	}
	return r.getRemedy().instruction + strings.Join(methods, " or")
}
