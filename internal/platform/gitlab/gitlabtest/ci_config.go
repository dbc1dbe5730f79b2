package gitlabtest

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// ciConfig has the keys of a .gitlab-ci.yml that the fake evaluates. The zero value has GitLab's defaults.
type ciConfig struct {
	inputs   map[string]ciInput
	Workflow struct {
		AutoCancel struct {
			OnNewCommit string `yaml:"on_new_commit"`
		} `yaml:"auto_cancel"`
	} `yaml:"workflow"`
}

type ciInput struct {
	Default *string `yaml:"default"`
	Regex   string  `yaml:"regex"`
}

func (i ciInput) allowsValue(value string) bool {
	return regexp.MustCompile(i.Regex).MatchString(value)
}

// ciConfigCommitFormat is the input of git fast-import that commits a .gitlab-ci.yml, given its size and its content.
const ciConfigCommitFormat = `commit refs/heads/main
committer Administrator <admin@example.com> 1700000000 +0000
data <<END
Update .gitlab-ci.yml
END
from refs/heads/main^0
M 100644 inline .gitlab-ci.yml
data %d
%s
`

// PushCIConfig commits content as the .gitlab-ci.yml on the branch main of projectID. It assumes that the workflow
// rules exclude pushes. GitLab validates the inputs before those rules, so the push adds a failed pipeline if an input
// has no valid default.
func (g *GitLab) PushCIConfig(projectID int64, content string) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	p := g.mustFindProject(projectID)
	p.ciConfig = parseCIConfig(content)
	command := newGitCommand(context.Background(), "--git-dir", p.repository.ensureDirectory(), "fast-import", "--quiet")
	command.Stdin = strings.NewReader(fmt.Sprintf(ciConfigCommitFormat, len(content), content))
	panicOnError(command.Run())

	for _, input := range p.ciConfig.inputs {
		if input.Default == nil || !input.allowsValue(*input.Default) {
			sha, _ := p.repository.findBranchHead(defaultBranch)
			spec := Pipeline{ProjectID: p.ID, Ref: defaultBranch, Source: "push"}
			g.addPipeline(p, spec, sha).setStatus("failed", g.readClock())
			return
		}
	}
}

// parseCIConfig parses content, which is one YAML document, optionally after a header document with the key spec.
func parseCIConfig(content string) ciConfig {
	headerText, bodyText, hasHeader := strings.Cut(content, "\n---\n")
	if !hasHeader {
		headerText, bodyText = "{}", content
	}
	var header struct {
		Spec struct {
			Inputs map[string]ciInput `yaml:"inputs"`
		} `yaml:"spec"`
	}
	panicOnError(yaml.Unmarshal([]byte(headerText), &header))
	config := ciConfig{inputs: header.Spec.Inputs}
	panicOnError(yaml.Unmarshal([]byte(bodyText), &config))
	return config
}
