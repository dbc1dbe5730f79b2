package setup_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"

	"example.com/broker/internal/access"
)

func TestParse_AcceptsEquivalentSyntax(t *testing.T) {
	t.Parallel()
	var tree any
	require.NoError(t, yaml.Load([]byte(everyKeyFile), &tree))
	indented, err := json.MarshalIndent(tree, "", "\t")
	require.NoError(t, err)
	asJSON, crlf := string(indented), replacePairs(t, everyKeyFile, "\n", "\r\n")
	escaped := replacePairs(t, asJSON, "🦊", `\ud83e\udd8a`, "Å", `\u00c5`, "/", `\/`)

	expected := applyFiles(t, everyKeyFile)
	for name, content := range map[string]string{
		"byte order mark":           "\ufeff" + everyKeyFile,
		"CRLF":                      crlf,
		"UTF-16LE with CRLF":        encodeUTF16(t, crlf, unicode.LittleEndian),
		"UTF-16BE":                  encodeUTF16(t, everyKeyFile, unicode.BigEndian),
		"document markers":          "---\n" + everyKeyFile + "---\n# nothing more\n",
		"JSON":                      asJSON,
		"JSON with escapes":         escaped,
		"JSON with byte order mark": "\ufeff" + escaped,
		"JSON in UTF-16":            encodeUTF16(t, escaped, unicode.LittleEndian),
		"unquoted scalars":          replacePairs(t, everyKeyFile, `"1.10"`, "1.10", `"010"`, "010", `"true"`, "true"),
		"quoted scalars":            replacePairs(t, everyKeyFile, "id: 7", `id: "7"`, ": false", `: "false"`),
		"yes and no":                replacePairs(t, everyKeyFile, ": true", ": Yes", ": false", ": OFF"),
		"enum values as in GitLab": replacePairs(t, everyKeyFile,
			"developer", "Developer", "security_manager", "Security Manager", "premium", "Premium", "gitlab_ci", "GitLab-CI"),
		"references in another case": replacePairs(t, everyKeyFile,
			"Ada: ", "ADA: ", "[acme]", "[Acme]", "acme/web/shop", "ACME/Web/shop",
			"flow: review", "flow: Review", "account: bot", "account: BOT"),
		"timeout in two units": replacePairs(t, everyKeyFile, "90m", "1h 30m"),
		"anchors": replacePairs(t, everyKeyFile,
			"username: Ada", "username: &ada Ada", "[Ada]", "[*ada]", "{ Ada: owner }", "{ *ada : owner }"),
		"merge keys": replacePairs(t, everyKeyFile,
			"- { id: 1,", "- &person { id: 1,", "    blocked: true\n", "    <<: *person\n",
			"{ Ada: developer, bot: security_manager }",
			"&team { Ada: developer, <<: [{ bot: security_manager }, { Ada: guest }] }"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, expected, applyFiles(t, content))
		})
	}
}

func TestParse_AllowlistCanBeAlias(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, minimalFile, `
services: [{name: a, can: [admin], flows: &reviewOnly [review]}, {name: b, can: [admin], flows: *reviewOnly}]`)
	assert.Equal(t, access.IDAllowlist{3}, actual.Services["b"].Flows)
}

func TestParse_EscapedBackslashDoesNotBeginSurrogatePair(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, `{"flows": [{"id": 1, "name": "a", "foundational": true, "description": "\\ud83e\\udd8a"}]}`)
	assert.Equal(t, `\ud83e\udd8a`, actual.Flows[1].Description)
}

func TestParse_ManyProjectsCanShareMemberList(t *testing.T) {
	t.Parallel()
	const userCount = 300
	for role, projectCount := range map[string]int64{"guest": 300, "developer": 1500} {
		var users, team, projects strings.Builder
		for id := 1; id <= userCount; id++ {
			fmt.Fprintf(&users, "- {id: %d, username: u%[1]d, email: u@example.com}\n", id)
			fmt.Fprintf(&team, "u%d: %s, ", id, role)
		}
		for index := range projectCount {
			fmt.Fprintf(&projects, "- {id: %d, path: acme/p%[1]d, members: *team}\n", index+1)
		}
		const format = "users:\n%sgroups: [{id: 1, path: acme, members: &team {%s}}]\nprojects:\n%s"
		actual := applyFiles(t, fmt.Sprintf(format, &users, &team, &projects))
		assert.Equal(t, actual.Groups[1].Members, actual.Projects[projectCount].Members)
		assert.NotZero(t, actual.Projects[projectCount].Members.GetLevel(userCount))
	}
}
