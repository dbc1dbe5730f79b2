package session

import (
	"context"
	"slices"

	"example.com/broker/internal/identity"
	"example.com/broker/internal/tool"
)

// ClientToolConfig is the tool configuration for the client that runs a job's agent.
type ClientToolConfig struct {
	Tools tool.ClientConfig
	// Servers lists the additional MCP servers of the group.
	Servers []tool.Server
	// HasOptInToolset reports whether any of the tools is in a toolset that a client must request explicitly.
	HasOptInToolset bool
	// WorkflowToken sends the tool policies to the Duo Workflow Service. InstanceID is its subject.
	WorkflowToken, InstanceID string
}

// GetClientToolConfig returns the tool configuration of the job caller under the current rules.
func (a *ToolAuthorizer) GetClientToolConfig(ctx context.Context, caller *identity.Caller) (*ClientToolConfig, error) {
	a.tools.WaitForDiscovery(ctx)
	toolSet, err := a.GetToolSet(caller)
	if err != nil {
		return nil, err
	}
	signer, err := a.issuer.GetSigner(ctx, caller.View.Revision)
	if err != nil {
		return nil, err
	}
	job := caller.Job
	isOptIn := func(definition *tool.Definition) bool { return !tool.Toolsets[definition.Toolset] }
	config := &ClientToolConfig{
		Tools:           toolSet.BuildClientConfig(),
		Servers:         job.Grant.GetProject().Group.MCPServers,
		HasOptInToolset: slices.ContainsFunc(toolSet.ListOfferedTools(), isOptIn),
		InstanceID:      a.instanceID,
	}
	config.WorkflowToken, err = signer.IssueWorkflowToken(a.instanceID, job.SessionID, config.Tools.Claim, job.ExpiresAt)
	return config, err
}
