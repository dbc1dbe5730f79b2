package setup

import (
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/tool"
)

// Options control how Resolve applies a file.
type Options struct {
	// Prune removes the stored entries that the file does not define.
	Prune bool
	// Tools has every tool that a rule or a flow may name.
	Tools *tool.Catalog
	// GitLabUsers is nil unless GitLab is the directory. It maps each result of File.ListSeatUsernames that exists in
	// GitLab to its user ID.
	GitLabUsers map[string]int64
	// GitLabNamespaces has the results of File.ListNamespaces that were looked up in GitLab. The others are not checked.
	GitLabNamespaces map[NamespaceReference]GitLabNamespace
}

// resolver builds the directory that results from applying a file, and converts the file's names to IDs.
type resolver struct {
	validator validator
	options   Options
	stored    *directory.Entries
	result    *directory.Entries

	// The keys of these maps are normalized.
	accountIDsByUsername map[string]int64
	flowIDsByName        map[string]int64
	groupIDsByPath       map[string]int64

	consumerLines linesByID
}

// Resolve returns the directory that results from applying f to stored, which it does not modify. An entry of f
// replaces the whole stored entry. The other stored entries are retained, unless options.Prune is set. Resolve
// fills in the IDs that f leaves to GitLab.
func (f *File) Resolve(stored *directory.Entries, options Options) (*directory.Entries, error) {
	r := &resolver{
		validator: validator{sources: f.sources}, options: options, stored: stored, result: directory.NewEntries(),
		consumerLines: linesByID{},
	}
	if !options.Prune {
		r.result = stored.Clone()
	}
	if r.isGitLabDirectory() {
		r.bindGitLabIDs(f)
		// An entry that GitLab does not confirm has no usable ID, which would cause further, misleading problems.
		if err := r.validator.buildError(); err != nil {
			return nil, err
		}
		r.removeReplacedNamespaces(f)
	}
	// Each step refers only to the results of earlier steps. Flows refer to groups and groups refer to flows, so groups
	// and projects take two steps.
	r.addAccounts(f.Users, f.ServiceAccounts)
	groups, projects := r.buildHierarchy(f.Groups, f.Projects)
	r.addModelProviders(f.ModelProviders)
	r.addFlows(f.Flows)
	r.addServices(f.Services)
	r.populateNamespaces(groups, projects)
	r.assignConsumerIDs(groups, projects)
	return r.result, r.validator.buildError()
}

// ListSeatUsernames returns the distinct usernames in the seats of all groups, normalized and sorted.
func (f *File) ListSeatUsernames() []string {
	var ignored validator // Resolve reports the problems
	normalize := func(_ string, username scalar) string { return directory.NormalizeName(username.value) }
	var usernames []string
	for _, entry := range f.Groups {
		if entry.Settings != nil {
			usernames = append(usernames, ignored.parseAllowlist("seats", entry.Settings.Seats, normalize)...)
		}
	}
	slices.Sort(usernames)
	return slices.Compact(usernames)
}

func (r *resolver) isGitLabDirectory() bool { return r.options.GitLabUsers != nil }

// rejectGitLabManagedKey records a problem if GitLab is the directory, in which case key would have no effect. line is
// the line of key, or 0 if it is omitted.
func (r *resolver) rejectGitLabManagedKey(key string, line int) {
	if r.isGitLabDirectory() && line != 0 {
		r.validator.addProblem(line, "%s must be omitted, because GitLab is the directory and supplies it", key)
	}
}

// resolveIDAllowlist converts the names in list, the value of key, to distinct sorted IDs with resolveID. It returns
// nil only if key is omitted.
func (r *resolver) resolveIDAllowlist(
	key string, list allowlist, resolveID func(key string, name scalar) int64,
) access.IDAllowlist {
	ids := r.validator.parseAllowlist(key, list, resolveID)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// resolveAccountID returns the ID of the account with the given username, which appears under key, or 0.
func (r *resolver) resolveAccountID(key string, username scalar) int64 {
	if id := r.options.GitLabUsers[directory.NormalizeName(username.value)]; id != 0 {
		return id
	}
	return r.resolveReference("user or service account", r.accountIDsByUsername, key, username)
}

// resolveFlowID returns the ID of the flow with the given name, which appears under key, or 0.
func (r *resolver) resolveFlowID(key string, name scalar) int64 {
	return r.resolveReference("flow", r.flowIDsByName, key, name)
}

// resolveGroupID returns the ID of the group with the given path, which appears under key, or 0.
func (r *resolver) resolveGroupID(key string, path scalar) int64 {
	return r.resolveReference("group", r.groupIDsByPath, key, path)
}

// resolveReference looks up name in idsByName. If it is absent, it records a problem with kind and key, and returns 0.
func (r *resolver) resolveReference(kind string, idsByName map[string]int64, key string, name scalar) int64 {
	id := idsByName[directory.NormalizeName(name.value)]
	if id == 0 {
		r.validator.addProblem(name.line, "there is no %s %q (referenced in %s)", kind, name.value, key)
	}
	return id
}
