package main

import (
	"fmt"
	"strings"
)

// directorySpec describes a generated directory. The indexes of users and projects start at 0, and their IDs at 1.
type directorySpec struct {
	userCount    int
	projectCount int
	// hasToolRules adds tool rules to each top-level group and each project.
	hasToolRules bool
}

var (
	smallDirectory = directorySpec{userCount: 1_000, projectCount: 100}
	largeDirectory = directorySpec{userCount: 100_000, projectCount: 10_000}
)

const (
	// callerFlow is run by the caller, and workerFlow by a worker.
	callerFlow = "triage"
	workerFlow = "developer/v1"

	workerService      = "runner"
	gatewayService     = "gateway"
	serviceAccountName = "duo"
	serviceAccountID   = 9_000_000
)

// projectsPerGroup is the number of projects under a group, indexed by its depth. Top-level groups have depth 0.
var projectsPerGroup = [...]int{20, 10, 5}

// projectDepth is the depth of every project.
const projectDepth = len(projectsPerGroup)

// user is a user of the generated directory.
type user struct {
	id       int
	username string
	token    string
	// project is the path of a project in which the user is a Developer, and projectIndex is its index.
	project      string
	projectIndex int
	// membershipPath is where the Developer role is granted: project, or one of its ancestor groups.
	membershipPath string
	// reporterProject is the path of a project in which the user is only a Reporter.
	reporterProject string
}

// getNamespacePath returns the path of the project at projectIndex if depth is projectDepth, and otherwise the path of
// its ancestor group at depth.
func getNamespacePath(projectIndex, depth int) string {
	segments := []string{
		fmt.Sprint("org", projectIndex/projectsPerGroup[0]),
		fmt.Sprint("team", projectIndex/projectsPerGroup[1]),
		fmt.Sprint("unit", projectIndex/projectsPerGroup[2]),
		fmt.Sprint("project", projectIndex),
	}
	return strings.Join(segments[:depth+1], "/")
}

// getProjectPath returns the path of the project at projectIndex.
func getProjectPath(projectIndex int) string {
	return getNamespacePath(projectIndex, projectDepth)
}

// getProjectID returns the ID of the project at projectIndex.
func getProjectID(projectIndex int) int {
	return projectIndex + 1
}

// getGroupID returns the ID of the ancestor group at depth of the project at projectIndex.
func getGroupID(projectIndex, depth int) int {
	return (depth+1)*1_000_000 + projectIndex/projectsPerGroup[depth]
}

// getCallerConsumerID returns the ID of the consumer that enables callerFlow in the project at projectIndex. The
// consumer for workerFlow has the next ID.
func getCallerConsumerID(projectIndex int) int {
	return 2*projectIndex + 1
}

// generateUsers returns the users of the directory, without tokens. Roles are granted at every depth, so most are
// inherited.
func (d directorySpec) generateUsers() []user {
	users := make([]user, d.userCount)
	for index := range users {
		projectIndex := index % d.projectCount
		membershipDepth := index / d.projectCount % (projectDepth + 1)
		indexInNextTopLevelGroup := (projectIndex + projectsPerGroup[0]) % d.projectCount
		users[index] = user{
			id:              index + 1,
			username:        fmt.Sprint("user", index),
			project:         getProjectPath(projectIndex),
			projectIndex:    projectIndex,
			membershipPath:  getNamespacePath(projectIndex, membershipDepth),
			reporterProject: getProjectPath(indexInNextTopLevelGroup),
		}
	}
	return users
}
