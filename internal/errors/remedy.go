package errors

import (
	"net/url"
	"slices"
	"strings"
)

// Remedy says who can remove the cause of a refusal, and where. A constructor or a decision attaches one with
// WithRemedy if that depends on more than the variant, such as on the layer from which a setting comes.
type Remedy struct {
	party ResponsibleParty
	// partyName replaces the usual name of party in the guidance.
	partyName string
	// namespace is the project or the group in which party has its role.
	namespace Namespace
	// arguments are those of the broker command that makes the change.
	arguments []string
	// consolePath and gitLabPath are relative to the URLs of a Deployment. At most one is set.
	consolePath, gitLabPath string
	// instruction follows the description of the change in the guidance, such as " in the setup file".
	instruction string
	// withGitLab replaces this remedy if GitLab is the directory.
	withGitLab *Remedy
}

// Namespace is a project or a group.
type Namespace struct {
	Path    string
	IsGroup bool
}

// getManager returns the party that manages n.
func (n Namespace) getManager() ResponsibleParty {
	if n.IsGroup {
		return FixedByGroupOwner
	}
	return FixedByProjectMaintainer
}

// FixInSetupFile returns the remedy for a value that only the operator can change.
func FixInSetupFile() Remedy {
	return Remedy{party: FixedByOperator, instruction: " in the setup file"}
}

// FixInSettings returns the remedy in which a manager of namespace uses its settings page, or runs the broker command
// with arguments. It adds the flag that selects namespace, before a "--" if arguments has one.
func FixInSettings(namespace Namespace, arguments ...string) Remedy {
	kind := "project"
	if namespace.IsGroup {
		kind = "group"
	}
	flagIndex := slices.Index(arguments, "--")
	if flagIndex < 0 {
		flagIndex = len(arguments)
	}
	return Remedy{
		party:       namespace.getManager(),
		namespace:   namespace,
		arguments:   slices.Concat(arguments[:flagIndex], []string{"--" + kind, namespace.Path}, arguments[flagIndex:]),
		consolePath: "/settings?" + kind + "=" + strings.ReplaceAll(url.QueryEscape(namespace.Path), "%2F", "/"),
	}
}

// fixInDirectory returns the remedy for data of the directory: withGitLab, or else the setup file.
func fixInDirectory(withGitLab Remedy) Remedy {
	remedy := FixInSetupFile()
	remedy.withGitLab = &withGitLab
	return remedy
}

// fixProjectMembers returns the remedy for a role in the project at path.
func fixProjectMembers(path string) Remedy {
	return fixInDirectory(Remedy{
		party: FixedByProjectMaintainer, namespace: Namespace{Path: path}, gitLabPath: "/" + path + "/-/project_members",
	})
}

// fixUnnamedMembers returns the remedy for a role that party grants in a project or a group that the refusal cannot
// name. It is the same for one that is hidden and one that does not exist.
func fixUnnamedMembers(party ResponsibleParty) Remedy {
	return fixInDirectory(Remedy{
		party: party, instruction: " in GitLab, or an operator if this broker does not serve the group",
	})
}

// fixBlockedUser returns the remedy for a blocked user.
func fixBlockedUser() Remedy {
	return fixInDirectory(Remedy{
		party: FixedByOperator, partyName: "an administrator of GitLab", gitLabPath: "/admin/users?filter=blocked",
	})
}

// fixServiceToken returns the remedy for a service that needs a new token.
func fixServiceToken() Remedy {
	return Remedy{party: FixedByOperator, instruction: ` with "broker token create"`}
}

// fixUserToken returns the remedy for a user who needs a new token.
func fixUserToken() Remedy {
	remedy := fixServiceToken()
	remedy.withGitLab = &Remedy{
		party: FixedByCaller, gitLabPath: "/-/user_settings/personal_access_tokens?name=broker&scopes=api",
	}
	return remedy
}

// WithRemedy returns a copy of r that has remedy.
func (r Refusal) WithRemedy(remedy Remedy) *Refusal {
	r.remedy = &remedy
	return &r
}
