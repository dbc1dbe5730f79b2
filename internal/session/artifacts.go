package session

import (
	"fmt"
	"net/url"
	"slices"

	brokererrors "example.com/broker/internal/errors"
)

const (
	maxArtifacts               = 100
	maxArtifactURLBytes        = 2048
	maxArtifactTitleCharacters = 1024
	maxArtifactTitleBytes      = 4096
)

var tooManyArtifactsRule = fmt.Sprintf("can number at most %d in one session", maxArtifacts)

// validateArtifacts adds the invalid fields of artifacts to violations.
func validateArtifacts(violations *brokererrors.Violations, artifacts []Artifact) {
	if len(artifacts) > maxArtifacts {
		violations.Add("artifacts", tooManyArtifactsRule)
		return
	}
	for i, artifact := range artifacts {
		prefix := fmt.Sprintf("artifacts[%d].", i)
		violations.CheckName(prefix+"kind", artifact.Kind)
		violations.CheckText(prefix+"title", artifact.Title, maxArtifactTitleCharacters, maxArtifactTitleBytes)
		if !isWebURL(artifact.URL) || len(artifact.URL) > maxArtifactURLBytes {
			violations.Add(prefix+"url", fmt.Sprintf("must be an http or https URL of at most %d bytes", maxArtifactURLBytes))
		}
		violations.CheckText(prefix+"url", artifact.URL, maxArtifactURLBytes, maxArtifactURLBytes)
	}
}

func isWebURL(rawURL string) bool {
	parsed, err := url.Parse(rawURL)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != ""
}

// mergeArtifacts returns existing with added appended. An artifact replaces an existing one with the same URL. If the
// list is full and evictIfFull is set, it evicts the oldest note, or else the oldest artifact. Otherwise a full list is
// an error.
func mergeArtifacts(existing, added []Artifact, evictIfFull bool) ([]Artifact, error) {
	merged := slices.Clone(existing)
	for _, artifact := range added {
		hasSameURL := func(other Artifact) bool { return other.URL == artifact.URL }
		if index := slices.IndexFunc(merged, hasSameURL); index >= 0 {
			merged[index] = artifact
			continue
		}
		if len(merged) == maxArtifacts {
			if !evictIfFull {
				return nil, brokererrors.NewInvalidField("artifacts", tooManyArtifactsRule)
			}
			evictedIndex := max(slices.IndexFunc(merged, func(other Artifact) bool { return other.Kind == "note" }), 0)
			merged = slices.Delete(merged, evictedIndex, evictedIndex+1)
		}
		merged = append(merged, artifact)
	}
	return merged, nil
}
