package directory

import (
	"net/url"
	"regexp"
	"strings"

	brokererrors "example.com/broker/internal/errors"
)

var (
	// hostPortPattern matches the start of a URL that has a port and no scheme.
	hostPortPattern = regexp.MustCompile(`^[\w.-]+:\d+/`)
	// scpRemotePattern matches the start of a Git remote such as git@example.com:acme/shop.git. Without a user, the
	// host must have a dot, so that a mistyped path is not read as a remote.
	scpRemotePattern = regexp.MustCompile(`^([\w.-]+@[\w.-]+|[\w-]+\.[\w.-]+):`)
	hostNamePattern  = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)
	// projectPathPattern matches two or more names. A single one could be a group such as 360, which must not become an
	// ID.
	projectPathPattern = regexp.MustCompile(`^\w[\w.-]*(/\.?\w[\w.-]*)+$`)
)

// NormalizeProjectReference returns the full path or the numeric ID that reference names. reference is an ID, a path,
// a Git remote, or the URL of a project or of a page in it, with or without a scheme. Surrounding white space and
// slashes, percent-encoding, the suffix .git, a query and a fragment are ignored. A reference that has none of these
// forms is only trimmed, and matches no project.
//
// If GitLab is the directory, the error is a refusal of a URL or a remote of another host. The built-in directory has
// no host to compare with, and so ignores the host.
func (v *View) NormalizeProjectReference(reference string) (string, error) {
	reference = strings.TrimSpace(reference)
	if isPlainReference(reference) || v.isStoredPathWithGitSuffix(reference) {
		return reference, nil
	}
	location, _, isValid := parseLocation(v.addScheme(reference))
	if !isValid {
		return reference, nil
	}
	path, isOnInstance := cutInstancePrefix(location, v.getInstanceURL())
	if !isOnInstance {
		return "", brokererrors.NewProjectOnOtherHost(reference, v.getInstanceURL().String())
	}
	if projectPath, isProject := trimProjectPath(path); isProject {
		return projectPath, nil
	}
	return reference, nil
}

// isPlainReference reports whether reference is an ID or a path that needs no parsing, as in nearly every request.
func isPlainReference(reference string) bool {
	return !strings.ContainsAny(reference, ".:%?#") && !strings.Contains(reference, "/-/") &&
		strings.Trim(reference, "/") == reference
}

// isStoredPathWithGitSuffix reports whether reference is the exact path of a stored project whose name ends in .git.
// The setup file allows such a name, unlike GitLab.
func (v *View) isStoredPathWithGitSuffix(reference string) bool {
	return strings.HasSuffix(reference, ".git") && v.findDescendant(v.projects, 0, NormalizeName(reference)) != nil
}

// getInstanceURL returns the URL of GitLab, or nil with the built-in directory.
func (v *View) getInstanceURL() *url.URL {
	if !v.UsesGitLab() {
		return nil
	}
	return v.options.GitLab.URL
}

// addScheme converts reference to a URL if it begins with a host. It returns any other reference unchanged.
func (v *View) addScheme(reference string) string {
	firstSegment, _, _ := strings.Cut(reference, "/")
	switch {
	case hostPortPattern.MatchString(reference), v.isHostName(firstSegment):
		return "https://" + reference
	case scpRemotePattern.MatchString(reference):
		return "ssh://" + strings.Replace(reference, ":", "/", 1)
	}
	return reference
}

// isHostName reports whether segment, the first of a path, is a host name with a dot. The name of a group can also
// contain a dot, and takes precedence.
func (v *View) isHostName(segment string) bool {
	if !hostNamePattern.MatchString(segment) || v.FindGroup(segment) != nil {
		return false
	}
	instanceURL := v.getInstanceURL()
	return instanceURL == nil || strings.EqualFold(segment, instanceURL.Hostname())
}

// ProjectURL is the parsed URL of a GitLab project, or of a resource in it.
type ProjectURL struct {
	// ProjectPath is the full path of the project.
	ProjectPath string
	// ResourcePath is the part after "/-/", such as "merge_requests/3".
	ResourcePath string
}

// ParseProjectURL parses rawURL, and reports whether it names a project, and not a group. If instanceURL is not nil,
// rawURL must be on that instance.
func ParseProjectURL(rawURL string, instanceURL *url.URL) (ProjectURL, bool) {
	location, resourcePath, isValid := parseLocation(strings.TrimSpace(rawURL))
	if !isValid || location.Host == "" {
		return ProjectURL{}, false
	}
	path, isOnInstance := cutInstancePrefix(location, instanceURL)
	projectPath, isProject := trimProjectPath(path)
	if !isOnInstance || !isProject || strings.HasPrefix(projectPath, "groups/") {
		return ProjectURL{}, false
	}
	return ProjectURL{ProjectPath: projectPath, ResourcePath: resourcePath}, true
}

// parseLocation splits reference, a path or an absolute URL, at "/-/", and discards its query and its fragment. It
// parses only the first part, because the second can be the path of any file.
func parseLocation(reference string) (location *url.URL, resourcePath string, isValid bool) {
	if index := strings.IndexAny(reference, "?#"); index >= 0 {
		reference = reference[:index]
	}
	reference, resourcePath, _ = strings.Cut(reference, "/-/")
	location, err := url.Parse(reference)
	isValid = err == nil && (location.Scheme == "") == (location.Host == "")
	return location, strings.Trim(resourcePath, "/"), isValid
}

// cutInstancePrefix returns the path of location relative to instanceURL, and reports whether location is on that
// instance, as it is if instanceURL is nil or location has no host. An SSH remote has no path prefix, and may use a
// subdomain, such as altssh.gitlab.com.
func cutInstancePrefix(location, instanceURL *url.URL) (path string, isOnInstance bool) {
	if instanceURL == nil || location.Host == "" {
		return location.Path, true
	}
	host, instanceHost := strings.ToLower(location.Hostname()), strings.ToLower(instanceURL.Hostname())
	if location.Scheme == "ssh" || location.Scheme == "git+ssh" {
		return location.Path, host == instanceHost || strings.HasSuffix(host, "."+instanceHost)
	}
	path, hasPrefix := strings.CutPrefix(location.Path+"/", instanceURL.Path+"/")
	return path, hasPrefix && host == instanceHost
}

// trimProjectPath removes the surrounding slashes and the suffix .git from path, and reports whether the result can be
// the full path of a project.
func trimProjectPath(path string) (projectPath string, isProject bool) {
	projectPath = strings.TrimSuffix(strings.Trim(path, "/"), ".git")
	return projectPath, projectPathPattern.MatchString(projectPath)
}
