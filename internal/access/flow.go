package access

import (
	"slices"
	"time"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/tool"
)

// FlowType is the type of a GitLab AI Catalog item.
type FlowType string

// The flow types.
const (
	FlowTypeFlow       FlowType = "flow"
	FlowTypeAgent      FlowType = "agent"
	FlowTypeThirdParty FlowType = "third_party_flow"
)

// FlowTypes lists the flow types, starting with the default.
var FlowTypes = []FlowType{FlowTypeFlow, FlowTypeAgent, FlowTypeThirdParty}

// Flow is the versioned definition of an agent.
type Flow struct {
	ID           int64    `json:"id"`
	Name         string   `json:"name"`
	Description  string   `json:"description"`
	Type         FlowType `json:"type"`
	Foundational bool     `json:"foundational"`
	Enabled      bool     `json:"enabled"`
	Beta         bool     `json:"beta"`
	Plan         Plan     `json:"plan"`
	// PublisherID is the ID of the group that publishes the flow, or 0.
	PublisherID int64     `json:"publisher_id"`
	Restricted  bool      `json:"restricted"`
	Versions    []Version `json:"versions"`
	// Tools lists the tools of the flow. Nil selects every tool, and an empty list selects none.
	Tools []tool.ConfiguredName `json:"tools"`
}

// FindVersion returns the version with the given name, or nil.
func (f *Flow) FindVersion(name string) *Version {
	index := slices.IndexFunc(f.Versions, func(version Version) bool { return version.Name == name })
	if index < 0 {
		return nil
	}
	return &f.Versions[index]
}

// ListReleasedVersions returns the names of the versions that are not drafts, in the order of the setup.
func (f *Flow) ListReleasedVersions() []string {
	var names []string
	for _, version := range f.Versions {
		if !version.Draft {
			names = append(names, version.Name)
		}
	}
	return names
}

// Version holds the command and the environment that a run executes.
type Version struct {
	Name      string            `json:"name"`
	Draft     bool              `json:"draft"`
	Command   []string          `json:"command"`
	Env       map[string]string `json:"env"`
	SecretEnv []string          `json:"secret_env"`
	Timeout   time.Duration     `json:"timeout"`
	// AllowedHosts has entries that ParseHostRule accepts.
	AllowedHosts []string `json:"allowed_hosts,omitempty"`
	// ModelProvider is the name of the provider that the job may call, or empty.
	ModelProvider string `json:"model_provider,omitempty"`
	// Budget is nil for DefaultSessionBudget.
	Budget *Microusd `json:"budget,omitempty"`
}

// Runner identifies who executes a run, and therefore receives its token.
type Runner string

// The runners. Their values equal those of the Postgres enum "runner".
const (
	RunnerWorker   Runner = "worker"
	RunnerGitLabCI Runner = "gitlab_ci"
	RunnerCaller   Runner = "caller"
)

// Runners lists the runners, starting with the default.
var Runners = []Runner{RunnerWorker, RunnerGitLabCI, RunnerCaller}

// Consumer enables one version of a flow in a project, or in every project of a group.
type Consumer struct {
	ID      int64  `json:"id"`
	FlowID  int64  `json:"flow_id"`
	Version string `json:"version"`
	// AccountID is the ID of the service account, or 0.
	AccountID int64  `json:"account_id"`
	Runner    Runner `json:"runner"`
}

// EnabledFlow is a flow with the data that applies to it in one project.
type EnabledFlow struct {
	Consumer Consumer
	Flow     *Flow
	// PublisherTopGroupID is the top-level group of the flow's publisher, or 0.
	PublisherTopGroupID int64
	// ServiceAccount is nil if the consumer has none.
	ServiceAccount      *Account
	ServiceAccountLevel Level
	// Halt is the halt that covers the flow for the user in the project. It is nil if none does.
	Halt *brokererrors.HaltDetails
}
