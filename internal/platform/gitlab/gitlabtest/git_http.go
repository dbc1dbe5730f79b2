package gitlabtest

import (
	"bufio"
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// preReceiveHook rejects the whole push if any ref update violates branch protection. Git then reports "ng" for each
// ref. PROTECTED_REFS lists the protected refs, and READ_ONLY_REFS those of them to which the user may not push.
const preReceiveHook = `#!/bin/sh
reject_push() { echo "GitLab: You are not allowed to $1 on this project." >&2; exit 1; }
while read -r old new ref; do
	case " $READ_ONLY_REFS " in *" $ref "*) reject_push "push code to protected branches" ;; esac
	case " $PROTECTED_REFS " in *" $ref "*) ;; *) continue ;; esac
	case $new in *[!0]*) ;; *) reject_push "delete protected branches" ;; esac
	case $old in *[!0]*)
		git merge-base --is-ancestor "$old" "$new" || reject_push "force push code to a protected branch" ;;
	esac
done
`

func writePreReceiveHook(directory string) error {
	return os.WriteFile(filepath.Join(directory, "pre-receive"), []byte(preReceiveHook), 0o700)
}

var gitRoutePattern = regexp.MustCompile(`^/(.+)\.git/(info/refs|git-upload-pack|git-receive-pack)$`)

func (g *GitLab) serveGit(w http.ResponseWriter, r *http.Request) {
	environment, rejection := g.prepareGitRequest(r)
	if rejection != nil {
		rejection.writeTo(w)
		return
	}
	g.runGitBackend(w, r, environment)
}

// prepareGitRequest validates and authorizes r. It returns either the environment of git http-backend, or a rejection.
func (g *GitLab) prepareGitRequest(r *http.Request) (environment []string, rejection *response) {
	match := gitRoutePattern.FindStringSubmatch(r.URL.Path)
	if match == nil {
		return nil, newTextResponse(http.StatusNotFound, "Not Found")
	}
	projectPath, endpoint := match[1], match[2]
	service, expectedMethod := endpoint, http.MethodPost
	if endpoint == "info/refs" {
		service, expectedMethod = r.URL.Query().Get("service"), http.MethodGet
	}
	isPush := service == "git-receive-pack"
	isKnownService := isPush || service == "git-upload-pack"
	if r.Method != expectedMethod || !isKnownService {
		return nil, newTextResponse(http.StatusForbidden, "The command you're trying to execute is not allowed.")
	}

	g.mutex.Lock()
	defer g.mutex.Unlock()
	p := g.projectsByPath[strings.ToLower(projectPath)]
	accessLevel, rejection := g.authorizeGitRequest(r, p, isPush)
	if rejection != nil {
		return nil, rejection
	}
	var protectedRefs, readOnlyRefs []string
	for branch := range p.pushLevels {
		protectedRefs = append(protectedRefs, "refs/heads/"+branch)
		if !p.canPush(accessLevel, branch) {
			readOnlyRefs = append(readOnlyRefs, "refs/heads/"+branch)
		}
	}
	return []string{
		"GIT_PROJECT_ROOT=" + p.repository.ensureDirectory(),
		"PATH_INFO=/" + endpoint,
		"QUERY_STRING=service=" + service,
		"PROTECTED_REFS=" + strings.Join(protectedRefs, " "),
		"READ_ONLY_REFS=" + strings.Join(readOnlyRefs, " "),
	}, nil
}

// authorizeGitRequest returns either the access level of the user of r in p, or a rejection. p is nil if the project
// does not exist, which is reported only to an authenticated user.
func (g *GitLab) authorizeGitRequest(r *http.Request, p *project, isPush bool) (accessLevel int, rejection *response) {
	_, secret, hasCredentials := r.BasicAuth()
	isPublic := p != nil && p.Visibility == "public"
	if isPublic && !hasCredentials && !isPush {
		return Reporter, nil
	}
	t, found := g.tokens[secret]
	if !found || !t.isActive() || !t.hasAnyScope("api", "write_repository", "read_repository") {
		return 0, newGitAccessDeniedResponse()
	}
	user, found := g.users[t.UserID]
	if !found {
		return 0, newGitAccessDeniedResponse()
	}
	recordUser(r, user.ID)
	if !user.canUseTokens() {
		return 0, newTextResponse(http.StatusForbidden, user.getBlockedMessage())
	}
	if p == nil {
		return 0, newTextResponse(http.StatusNotFound, "The project you were looking for could not be found.")
	}
	accessLevel = p.getAccessLevel(user.ID)
	canWrite := accessLevel >= Developer && t.hasAnyScope("api", "write_repository")
	switch {
	case accessLevel < Guest:
		return 0, newGitAccessDeniedResponse()
	case !isPush && accessLevel < Reporter:
		return 0, newTextResponse(http.StatusForbidden, "You are not allowed to download code from this project.")
	case isPush && !canWrite:
		return 0, newTextResponse(http.StatusForbidden, "You are not allowed to push code to this project.")
	case isPush && p.Archived:
		return 0, newTextResponse(http.StatusForbidden, "You can't push code to an archived project.")
	}
	return accessLevel, nil
}

func newGitAccessDeniedResponse() *response {
	const message = "HTTP Basic: Access denied. The token is incorrect, expired or improperly scoped."
	return newTextResponse(http.StatusUnauthorized, message).setHeader("WWW-Authenticate", `Basic realm="GitLab"`)
}

// runGitBackend streams r through git http-backend with the given environment. It does not use net/http/cgi, because
// that package rejects a chunked body, which every large push has.
func (g *GitLab) runGitBackend(w http.ResponseWriter, r *http.Request, environment []string) {
	command := newGitCommand(r.Context(),
		"-c", "core.hooksPath="+g.dataDirectory,
		"-c", "http.receivePack=true",
		"-c", "receive.advertisePushOptions=true",
		"-c", "receive.autoGC=false",
		"-c", "uploadpack.allowFilter=true",
		"-c", "uploadpack.allowAnySHA1InWant=true",
		"http-backend")
	command.Env = append(command.Env, environment...)
	command.Env = append(command.Env,
		"GIT_HTTP_EXPORT_ALL=1",
		"REQUEST_METHOD="+r.Method,
		"CONTENT_TYPE="+r.Header.Get("Content-Type"),
		"HTTP_CONTENT_ENCODING="+r.Header.Get("Content-Encoding"),
		"GIT_PROTOCOL="+r.Header.Get("Git-Protocol"))
	command.Stdin = r.Body
	// Git writes its response headers before it reads the pack. By default, net/http stops reading the body then.
	_ = http.NewResponseController(w).EnableFullDuplex()
	stdout := mustSucceed(command.StdoutPipe())
	if err := command.Start(); err != nil {
		newTextResponse(http.StatusServiceUnavailable, err.Error()).writeTo(w)
		return
	}
	defer func() {
		_ = stdout.Close()
		_ = command.Wait()
		_, _ = io.Copy(io.Discard, r.Body)
	}()
	copyCGIResponse(w, bufio.NewReader(stdout))
}

// copyCGIResponse parses the CGI headers at the start of output, and streams the response to w.
func copyCGIResponse(w http.ResponseWriter, output *bufio.Reader) {
	header, err := textproto.NewReader(output).ReadMIMEHeader()
	if err != nil {
		newTextResponse(http.StatusServiceUnavailable, "git http-backend: "+err.Error()).writeTo(w)
		return
	}
	statusCode, _, _ := strings.Cut(cmp.Or(header.Get("Status"), "200"), " ")
	header.Del("Status")
	maps.Copy(w.Header(), http.Header(header))
	w.WriteHeader(int(parseIntOrZero(statusCode)))
	_, _ = io.Copy(flushingWriter{w}, output)
}

// flushingWriter flushes after each write, so that Git's progress and keep-alive packets are not delayed.
type flushingWriter struct{ writer http.ResponseWriter }

func (f flushingWriter) Write(data []byte) (int, error) {
	byteCount, err := f.writer.Write(data)
	_ = http.NewResponseController(f.writer).Flush()
	return byteCount, err
}
