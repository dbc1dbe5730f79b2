package gitlabtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// repository is a bare Git repository that is created on first use. Its methods require the mutex of the fake.
type repository struct {
	directory string
	isCreated bool
}

// initialCommitScript is the input of git fast-import that creates the first commit.
const initialCommitScript = `commit refs/heads/main
committer Administrator <admin@example.com> 1700000000 +0000
data <<END
Initial commit
END
M 100644 inline README.md
data <<END
# README

Welcome to the project.
END
`

// GetRepositoryDirectory returns the directory of the bare repository of projectID. A push to that directory bypasses
// branch protection.
func (g *GitLab) GetRepositoryDirectory(projectID int64) string {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.mustFindProject(projectID).repository.ensureDirectory()
}

// newGitCommand returns a git command that ignores the system and user configuration.
func newGitCommand(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "git", args...)
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_LITERAL_PATHSPECS=1",
	}
	return command
}

// ensureDirectory creates the repository if it does not exist, and returns its directory.
func (r *repository) ensureDirectory() string {
	if r.isCreated {
		return r.directory
	}
	ctx := context.Background()
	panicOnError(
		newGitCommand(ctx, "init", "--bare", "--template=", "--initial-branch="+defaultBranch, r.directory).Run(),
	)
	importCommand := newGitCommand(ctx, "--git-dir", r.directory, "fast-import", "--quiet")
	importCommand.Stdin = strings.NewReader(initialCommitScript)
	panicOnError(importCommand.Run())
	r.isCreated = true
	return r.directory
}

// runGit returns the output of git with args. ok is false if git failed, as it does for an unknown object name.
func (r *repository) runGit(args ...string) (output string, ok bool) {
	args = append([]string{"--git-dir", r.ensureDirectory()}, args...)
	stdout, err := newGitCommand(context.Background(), args...).Output()
	return string(stdout), err == nil
}

// readRecords runs git with args, and splits its output into records that each end with terminator.
func (r *repository) readRecords(terminator string, args ...string) []string {
	output, _ := r.runGit(args...)
	records := strings.Split(output, terminator)
	return records[:len(records)-1]
}

// findCommitID returns the ID of the commit that revision names. Other commands receive only that ID, so that git never
// parses a revision from a request as an option.
func (r *repository) findCommitID(revision string) (commitID string, found bool) {
	output, found := r.runGit("rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	return strings.TrimSpace(output), found
}

// findBranchHead returns the ID of the last commit of branch.
func (r *repository) findBranchHead(branch string) (commitID string, found bool) {
	output, found := r.runGit("show-ref", "--verify", "--hash", "refs/heads/"+branch)
	return strings.TrimSpace(output), found
}

func (r *repository) hasBranch(branch string) bool {
	_, found := r.findBranchHead(branch)
	return found
}

type commitJSON struct {
	ID             string    `json:"id"`
	ShortID        string    `json:"short_id"`
	ParentIDs      []string  `json:"parent_ids"`
	AuthorName     string    `json:"author_name"`
	AuthorEmail    string    `json:"author_email"`
	AuthoredDate   time.Time `json:"authored_date"`
	CommitterName  string    `json:"committer_name"`
	CommitterEmail string    `json:"committer_email"`
	CommittedDate  time.Time `json:"committed_date"`
	Title          string    `json:"title"`
	Message        string    `json:"message"`
}

// listCommits returns the commits that git log selects with args.
func (r *repository) listCommits(args ...string) []commitJSON {
	args = append([]string{"log", "-z", "--format=%H%n%P%n%an%n%ae%n%aI%n%cn%n%ce%n%cI%n%s%n%B"}, args...)
	return mapSlice(r.readRecords("\x00", args...), func(record string) commitJSON {
		fields := strings.SplitN(record, "\n", 10)
		return commitJSON{
			ID:             fields[0],
			ShortID:        fields[0][:8],
			ParentIDs:      strings.Fields(fields[1]),
			AuthorName:     fields[2],
			AuthorEmail:    fields[3],
			AuthoredDate:   mustSucceed(time.Parse(time.RFC3339, fields[4])),
			CommitterName:  fields[5],
			CommitterEmail: fields[6],
			CommittedDate:  mustSucceed(time.Parse(time.RFC3339, fields[7])),
			Title:          fields[8],
			Message:        fields[9],
		}
	})
}

// getCommit returns the commit that revision names, which must exist.
func (r *repository) getCommit(revision string) commitJSON { return r.listCommits("-1", revision)[0] }

type diffJSON struct {
	OldPath     string `json:"old_path"`
	NewPath     string `json:"new_path"`
	AMode       string `json:"a_mode"`
	BMode       string `json:"b_mode"`
	NewFile     bool   `json:"new_file"`
	DeletedFile bool   `json:"deleted_file"`
	RenamedFile bool   `json:"renamed_file"`
	Diff        string `json:"diff"`
}

// listDiffs returns the changes that git diff-tree finds with args. It reports a rename as a deletion and an addition.
func (r *repository) listDiffs(args ...string) []diffJSON {
	diffTreeArgs := slices.Clip(append([]string{"diff-tree", "-r", "--root", "--no-commit-id"}, args...))
	var diffs []diffJSON
	// Each file has two records: ":oldMode newMode oldID newID status", and its path.
	for records := range slices.Chunk(r.readRecords("\x00", append(diffTreeArgs, "-z")...), 2) {
		metadata, filePath := strings.TrimPrefix(records[0], ":"), records[1]
		var oldMode, newMode, oldID, newID, status string
		mustSucceed(fmt.Sscan(metadata, &oldMode, &newMode, &oldID, &newID, &status))
		diff := diffJSON{
			OldPath: filePath, NewPath: filePath, AMode: oldMode, BMode: newMode,
			NewFile: status == "A", DeletedFile: status == "D",
		}
		patch, _ := r.runGit(append(diffTreeArgs, "-p", "--", filePath)...)
		if _, hunks, found := strings.Cut(patch, "\n@@"); found {
			diff.Diff = "@@" + hunks
		}
		diffs = append(diffs, diff)
	}
	return diffs
}
