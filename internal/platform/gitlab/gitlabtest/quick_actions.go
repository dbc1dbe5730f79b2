package gitlabtest

import (
	"regexp"
	"slices"
	"strings"
)

// quickActionPattern accepts any word as a command, because each GitLab release adds commands.
var quickActionPattern = regexp.MustCompile(`^/\w+(\s.*)?$`)

// ListQuickActions returns the line of each quick action that GitLab would have executed, such as "/label ~bug". The
// fake executes none of them.
func (g *GitLab) ListQuickActions() []string {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return slices.Clone(g.quickActions)
}

// extractQuickActions records the quick actions of text that are outside code fences. It returns the remaining text and
// those actions.
func (g *GitLab) extractQuickActions(text string) (remainingText string, actions []string) {
	var remainingLines []string
	isInCodeFence := false
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\r", ""), "\n") {
		if strings.HasPrefix(line, "```") {
			isInCodeFence = !isInCodeFence
		}
		if !isInCodeFence && quickActionPattern.MatchString(line) {
			actions = append(actions, strings.TrimSpace(line))
		} else {
			remainingLines = append(remainingLines, line)
		}
	}
	g.quickActions = append(g.quickActions, actions...)
	return strings.TrimRight(strings.Join(remainingLines, "\n"), " \t\n"), actions
}
