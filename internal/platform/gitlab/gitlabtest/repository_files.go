package gitlabtest

import (
	"cmp"
	"net/http"
	"path"
	"strings"
)

// findCommitID returns the ID of the commit that the parameter paramName names. It defaults to the default branch.
func (r *apiRequest) findCommitID(paramName string) (commitID string, found bool) {
	return r.project.repository.findCommitID(cmp.Or(r.params.Get(paramName), defaultBranch))
}

type treeEntryJSON struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Type string `json:"type"`
	Path string `json:"path"`
	Mode string `json:"mode"`
}

func listTree(r *apiRequest) *response {
	commitID, found := r.findCommitID("ref")
	if !found {
		return newNotFoundResponse("Tree")
	}
	directory := strings.Trim(r.params.Get("path"), "/")
	args := []string{"ls-tree", "-z"}
	if r.params.Get("recursive") == "true" {
		args = append(args, "-r", "-t")
	}
	records := r.project.repository.readRecords("\x00", append(args, commitID+":"+directory)...)
	if len(records) == 0 {
		return newNotFoundResponse("Tree")
	}
	return r.newPageResponse(mapSlice(records, func(record string) treeEntryJSON {
		metadata, relativePath, _ := strings.Cut(record, "\t")
		fields := strings.Fields(metadata)
		return treeEntryJSON{
			Mode: fields[0], Type: fields[1], ID: fields[2],
			Name: path.Base(relativePath), Path: path.Join(directory, relativePath),
		}
	}))
}

type fileJSON struct {
	FileName string `json:"file_name"`
	FilePath string `json:"file_path"`
	Size     int    `json:"size"`
	Encoding string `json:"encoding"`
	Content  []byte `json:"content"`
	Ref      string `json:"ref"`
	BlobID   string `json:"blob_id"`
	CommitID string `json:"commit_id"`
}

// resolveFile returns a handler that calls next with the file that the path and the parameter "ref" name.
func resolveFile(next func(*apiRequest, fileJSON) *response) apiHandler {
	return func(r *apiRequest) *response {
		commitID, found := r.findCommitID("ref")
		if !found {
			return newNotFoundResponse("Commit")
		}
		filePath := r.PathValue("file")
		content, found := r.project.repository.runGit("cat-file", "blob", commitID+":"+filePath)
		if !found {
			return newNotFoundResponse("File")
		}
		blobID, _ := r.project.repository.runGit("rev-parse", commitID+":"+filePath)
		return next(r, fileJSON{
			FileName: path.Base(filePath), FilePath: filePath, Size: len(content), Encoding: "base64",
			Content: []byte(content), Ref: r.params.Get("ref"), BlobID: strings.TrimSpace(blobID), CommitID: commitID,
		})
	}
}

// getFile returns file as JSON. Unlike getRawFile, it requires the parameter "ref".
func getFile(r *apiRequest, file fileJSON) *response {
	if rejection := r.requireParams("ref"); rejection != nil {
		return rejection
	}
	return newOKResponse(file)
}

func getRawFile(_ *apiRequest, file fileJSON) *response {
	return newTextResponse(http.StatusOK, string(file.Content))
}

func listCommits(r *apiRequest) *response {
	var commits []commitJSON
	if commitID, found := r.findCommitID("ref_name"); found {
		commits = r.project.repository.listCommits(append([]string{commitID, "--"}, r.params["path"]...)...)
	}
	return r.newPageResponse(commits)
}

// resolveCommit returns a handler that calls next with the commit that the path names.
func resolveCommit(next func(*apiRequest, commitJSON) *response) apiHandler {
	return func(r *apiRequest) *response {
		commitID, found := r.project.repository.findCommitID(r.PathValue("sha"))
		if !found {
			return newNotFoundResponse("Commit")
		}
		return next(r, r.project.repository.getCommit(commitID))
	}
}

func getCommit(_ *apiRequest, commit commitJSON) *response { return newOKResponse(commit) }

func getCommitDiff(r *apiRequest, commit commitJSON) *response {
	return r.newPageResponse(r.project.repository.listDiffs(commit.ID))
}
