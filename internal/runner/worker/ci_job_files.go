package worker

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
)

// maxCIJobFileBytes is the size above which a file is not searched for the job token.
const maxCIJobFileBytes = 4 << 20

// ProtectCIJobFiles finds the files in which GitLab Runner has stored jobToken, tries to make them private to their
// owner, and returns their paths. The runner creates them readable by every user, including that of the agent.
func ProtectCIJobFiles(jobToken string) (paths []string) {
	for _, rootPath := range listCIJobPaths() {
		_ = filepath.WalkDir(rootPath, func(path string, _ fs.DirEntry, _ error) error {
			info, err := os.Stat(path)
			isSearchable := err == nil && info.Mode().IsRegular() && info.Size() <= maxCIJobFileBytes
			if isSearchable && containsText(path, jobToken) {
				_ = os.Chmod(path, info.Mode().Perm()&0o700) // The self-test of the workspace detects a failure.
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

// listCIJobPaths returns where GitLab Runner writes credentials: the Git configuration of the checkout, the directory
// of file variables and Git templates, and the scripts of the Kubernetes executor.
func listCIJobPaths() []string {
	paths := []string{"/scripts-" + os.Getenv("CI_PROJECT_ID") + "-" + os.Getenv("CI_JOB_ID")}
	if projectPath := os.Getenv("CI_PROJECT_DIR"); projectPath != "" {
		paths = append(paths, filepath.Join(projectPath, ".git", "config"), filepath.Clean(projectPath)+".tmp")
	}
	return paths
}

func containsText(path, text string) bool {
	content, err := os.ReadFile(path)
	return err == nil && bytes.Contains(content, []byte(text))
}
