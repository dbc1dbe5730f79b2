package orbit

import (
	"cmp"
	"slices"
	"strconv"
)

const (
	// maxPathClaims limits the number of traversal paths in a token.
	maxPathClaims = 500
	// maxPathClaimBytes limits their size as JSON. Base64 adds a third, and the whole token must fit in Orbit's metadata
	// limit of 64 KiB.
	maxPathClaimBytes = 44 << 10
	// pathClaimOverheadBytes is the size of an encoded pathClaim without its path.
	pathClaimOverheadBytes = len(`{"path":"","access_levels":[50]},`)
)

// TraversalPath is a group with all its descendants, and the subject's access level in it.
type TraversalPath struct {
	// GroupIDs lists the IDs from the top-level group down to the group. A path without IDs is ignored.
	GroupIDs []int64
	Level    int32
}

// containsPath reports whether other is the group of p or one of its descendants.
func (p TraversalPath) containsPath(other TraversalPath) bool {
	return len(p.GroupIDs) <= len(other.GroupIDs) && slices.Equal(p.GroupIDs, other.GroupIDs[:len(p.GroupIDs)])
}

// pathClaim is the representation of a TraversalPath in a token.
type pathClaim struct {
	Path   string   `json:"path"`
	Levels [1]int32 `json:"access_levels"`
}

// buildPathClaims converts paths to claims that fit in a token. While they exceed a limit, it replaces the deepest
// paths by their parents, up to the organization, and sets isWidened. Dropping a path would hide rows, whereas the
// redaction still filters the rows of a wider search. It does not modify paths.
func buildPathClaims(organizationID int64, paths []TraversalPath) (claims []pathClaim, isWidened bool) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path TraversalPath) bool { return len(path.GroupIDs) == 0 })
	for {
		paths = removeRedundantPaths(paths)
		if len(paths) <= maxPathClaims {
			claims, byteCount := encodePaths(organizationID, paths)
			if byteCount <= maxPathClaimBytes {
				return claims, isWidened
			}
		}
		widenDeepestPaths(paths)
		isWidened = true
	}
}

// removeRedundantPaths sorts paths, and removes in place each one that another contains at the same or a higher level.
func removeRedundantPaths(paths []TraversalPath) []TraversalPath {
	// In this order, each path follows all the paths that could make it redundant.
	slices.SortFunc(paths, func(a, b TraversalPath) int {
		return cmp.Or(slices.Compare(a.GroupIDs, b.GroupIDs), cmp.Compare(b.Level, a.Level))
	})
	retained := paths[:0]
	// ancestors is the stack of the retained paths that contain the current one. Their levels increase with depth.
	var ancestors []TraversalPath
	for _, path := range paths {
		for len(ancestors) > 0 && !ancestors[len(ancestors)-1].containsPath(path) {
			ancestors = ancestors[:len(ancestors)-1]
		}
		isRedundant := len(ancestors) > 0 && ancestors[len(ancestors)-1].Level >= path.Level
		if !isRedundant {
			retained = append(retained, path)
			ancestors = append(ancestors, path)
		}
	}
	return retained
}

// widenDeepestPaths replaces each of the longest paths by its parent, in place.
func widenDeepestPaths(paths []TraversalPath) {
	maxDepth := 0
	for _, path := range paths {
		maxDepth = max(maxDepth, len(path.GroupIDs))
	}
	for index, path := range paths {
		if len(path.GroupIDs) == maxDepth {
			paths[index].GroupIDs = path.GroupIDs[:maxDepth-1]
		}
	}
}

// encodePaths converts paths to Orbit's format, such as "1/22/305/", which begins with organizationID. byteCount is the
// size of claims as JSON.
func encodePaths(organizationID int64, paths []TraversalPath) (claims []pathClaim, byteCount int) {
	claims = make([]pathClaim, len(paths))
	var buffer []byte
	for index, path := range paths {
		buffer = append(strconv.AppendInt(buffer[:0], organizationID, 10), '/')
		for _, groupID := range path.GroupIDs {
			buffer = append(strconv.AppendInt(buffer, groupID, 10), '/')
		}
		claims[index] = pathClaim{Path: string(buffer), Levels: [1]int32{path.Level}}
		byteCount += len(buffer) + pathClaimOverheadBytes
	}
	return claims, byteCount
}
