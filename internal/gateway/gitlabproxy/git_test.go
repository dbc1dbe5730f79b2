package gitlabproxy

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/tool"
)

const (
	listRefs    = "GET /git/acme/shop.git/info/refs"
	receivePack = "POST /git/acme/shop.git/git-receive-pack"
	sessionRef  = "refs/heads/duo/42/fix"
)

func TestServeGit_AllowsOnlyFetchAndPushRoutes(t *testing.T) {
	otherRoute, otherProject := expectForbidden("other than fetch and push"), expectForbidden("valid only in acme/shop")
	f := newFixture(t)
	for requestLine, expected := range map[string]outcome{
		listRefs + "?service=git-upload-pack":            allowed,
		listRefs + "?service=git-receive-pack":           allowed,
		listRefs + "?service=git-upload-archive":         expectForbidden("other than git's smart HTTP"),
		listRefs:                                         expectForbidden("other than git's smart HTTP"),
		listRefs + "?service=git-upload-pack&sudo=1":     otherRoute,
		"POST /git/acme/shop.git/git-upload-pack":        allowed,
		"POST /git/7.git/git-upload-pack":                allowed,
		"POST /git/acme/shop.git/git-upload-pack?a=1":    otherRoute,
		"GET /git/acme/shop.git/git-upload-pack":         otherRoute,
		receivePack + "?a=1":                             otherRoute,
		"GET /git/acme/shop.git/HEAD":                    otherRoute,
		"POST /git/acme/shop.git/info/lfs/objects/batch": otherRoute,
		"POST /git/acme/docs.git/git-upload-pack":        otherProject,
		"POST /git/acme/shop.wiki.git/git-upload-pack":   otherProject,
		"POST /git/.git/git-upload-pack":                 otherProject,
		"GET /git/":                                      otherProject,
	} {
		f.assertRequestOutcome(expected, requestLine, "")
	}
}

func TestCheckBranchName_RequiresValidNameWithSessionPrefix(t *testing.T) {
	client := newFixture(t).newClient()
	longestName := "duo/42/" + strings.Repeat("a", maxBranchNameBytes-len("duo/42/"))
	for _, name := range []string{
		"duo/42/fix", "duo/42/a/b", "duo/42/v1.2", "duo/42/é", "duo/42/a.locked", longestName,
	} {
		assertOutcome(t, allowed, client.checkBranchName(name), name)
	}
	for _, name := range []string{
		"", "main", "duo/42", "duo/42/", "duo/4/fix", "duo/420/fix", "Duo/42/fix", "a/duo/42/fix", longestName + "a",
		"duo/42/../main", "duo/42/a..b", "duo/42//a", "duo/42/.a", "duo/42/a.", "duo/42/a/", "duo/42/a.lock",
		"duo/42/a.lock/b", "duo/42/a@{1}", "duo/42/a b", "duo/42/a\n", "duo/42/a\x00", "duo/42/a\x7f", "duo/42/\xff",
		"duo/42/a~", "duo/42/a^", "duo/42/a:b", "duo/42/a?", "duo/42/*", "duo/42/[a", `duo/42/a\b`,
	} {
		assertOutcome(t, expectForbidden("its branches begin with duo/42/"), client.checkBranchName(name), name)
	}
}

func TestReadPushRequest_ValidatesSyntaxAndLimits(t *testing.T) {
	malformed := expectInvalid("is not a valid git-receive-pack request")
	command, shallow := formatCommand(oldObjectID, newObjectID, sessionRef), "shallow "+oldObjectID
	sha256ID := strings.Repeat("a", 64)
	for name, testCase := range map[string]struct {
		lines    []string
		expected outcome
	}{
		"probe":                 {nil, allowed},
		"SHA-256":               {[]string{formatCommand(sha256ID, sha256ID, sessionRef)}, allowed},
		"maximum commands":      {slices.Repeat([]string{command}, maxPushCommands), allowed},
		"maximum shallow IDs":   {slices.Repeat([]string{shallow}, maxPushShallowIDs), allowed},
		"maximum capabilities":  {[]string{command + "\x00" + strings.Repeat(" a", maxPushCapabilities)}, allowed},
		"too many commands":     {slices.Repeat([]string{command}, maxPushCommands+1), expectForbidden("1000 refs")},
		"too many shallow IDs":  {slices.Repeat([]string{shallow}, maxPushShallowIDs+1), malformed},
		"too many capabilities": {[]string{command + "\x00" + strings.Repeat(" a", maxPushCapabilities+1)}, malformed},
		"signed push":           {[]string{"push-cert\x00report-status"}, expectForbidden("sign a push")},
		"short object ID":       {[]string{command[1:]}, malformed},
		"uppercase object ID":   {[]string{"A" + command[1:]}, malformed},
		"empty ref":             {[]string{formatCommand(oldObjectID, newObjectID, "")}, malformed},
		"embedded newline":      {[]string{command + "\n" + command}, malformed},
	} {
		_, err := readPushRequest(strings.NewReader(encodePackets(testCase.lines...) + flushPacket))
		assertOutcome(t, testCase.expected, err, name)
	}
	for _, body := range []string{"", "not pkt-line", encodePackets(command)} {
		_, err := readPushRequest(strings.NewReader(body))
		assertOutcome(t, malformed, err, body)
	}
}

func TestServeGit_ReportsForbiddenPushCommands(t *testing.T) {
	update := formatCommand(oldObjectID, newObjectID, sessionRef)
	f := newFixture(t)
	for _, testCase := range []struct {
		lines            []string
		expectedGuidance string
	}{
		{[]string{formatCommand(oldObjectID, newObjectID, "refs/heads/main")}, `write "main"`},
		{[]string{update, formatCommand(zeroObjectID, newObjectID, "refs/heads/duo/43/a")}, `write "duo/43/a"`},
		{[]string{formatCommand(zeroObjectID, newObjectID, "refs/tags/duo/42/a")}, `push "refs/tags/duo/42/a"`},
		{[]string{formatCommand(zeroObjectID, newObjectID, "duo/42/a")}, `push "duo/42/a"`},
		{[]string{formatCommand(oldObjectID, zeroObjectID, sessionRef)}, "delete a branch"},
		{[]string{update + "\x00push-options"}, "send a push option"},
		{[]string{update, update + "2\x00push-options"}, "send a push option"},
	} {
		response, err := f.sendRequest(receivePack, encodePackets(testCase.lines...)+flushPacket+"PACK")
		require.NoError(t, err)
		rejection := "OUTSIDE_SESSION_SCOPE: A session may not " + testCase.expectedGuidance
		assert.Equal(t, len(testCase.lines), strings.Count(response.Body.String(), rejection), response.Body.String())
	}
	f.assertRequestOutcome(expectForbidden("compress a push"), receivePack, flushPacket, "Content-Encoding", "gzip")
	assert.Zero(t, f.tools.writeCount)
}

func TestServeGit_AuthorizesAndAuditsPush(t *testing.T) {
	for oldID, expectedTools := range map[string]tool.Call{
		oldObjectID:  newNativeToolCall("run_git_command", "create_commit"),
		zeroObjectID: newNativeToolCall("run_git_command", "create_commit", "create_branch"),
	} {
		f := newFixture(t)
		body := encodePackets(formatCommand(oldID, newObjectID, sessionRef)) + flushPacket + "PACK"
		f.assertRequestOutcome(allowed, receivePack, body)
		assert.Equal(t, []tool.Call{expectedTools}, f.tools.lastCall.Uses)
		expectedApproval := `{"push":[{"ref":"` + sessionRef + `","old":"` + oldID + `","new":"` + newObjectID + `"}]}`
		assert.Equal(t, expectedApproval, f.tools.lastCall.GetArguments())
		assert.Equal(t, 1, f.tools.writeCount)
	}
}

func TestServeGit_RespondsToProbeWithoutGitLab(t *testing.T) {
	f := newFixture(t)
	response, err := f.sendRequest(receivePack, flushPacket)
	require.NoError(t, err)
	assert.Equal(t, "application/x-git-receive-pack-result", response.Header().Get("Content-Type"))
	assert.Empty(t, f.drainRequests())
}

func TestEncodeRejection_UsesSidebandIfRequested(t *testing.T) {
	push := &pushRequest{commands: []pushCommand{{Ref: "refs/heads/main"}}}
	report := encodePackets("unpack ok\n", "ng refs/heads/main two lines\n") + flushPacket
	assert.Equal(t, report, string(push.encodeRejection("two\nlines")))
	push.capabilities = []string{"side-band-64k"}
	assert.Equal(t, encodePackets("\x01"+report)+flushPacket, string(push.encodeRejection("two\nlines")))
}
