package mcp

import (
	"net/http"
	"strings"

	"example.com/broker/internal/api/middleware"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/session"
	"example.com/broker/internal/tool"
)

// connectionConfig is the connection configuration of a session, in the format that GitLab's Workhorse reads.
type connectionConfig struct {
	WorkflowService workflowServiceConfig      `json:"Service"`
	MCPServers      map[string]mcpServerConfig `json:"McpServers"`
}

type workflowServiceConfig struct {
	URI     string            `json:"URI"`
	Secure  bool              `json:"Secure"`
	Headers map[string]string `json:"Headers"`
}

type mcpServerConfig struct {
	URL     string            `json:"URL"`
	Headers map[string]string `json:"Headers,omitempty"`
	// Tools is nil to expose every tool, and empty to expose none.
	Tools            []tool.ServedName `json:"Tools,omitzero"`
	PreApprovedTools []tool.ServedName `json:"PreApprovedTools"`
	Trusted          bool              `json:"Trusted"`
}

// serveConnectionConfig sends the connectionConfig of the job caller.
func (e *endpoint) serveConnectionConfig(w http.ResponseWriter, r *http.Request, caller *identity.Caller) error {
	toolConfig, err := e.config.ToolAuthorizer.GetClientToolConfig(r.Context(), caller)
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	middleware.WriteJSON(w, http.StatusOK, connectionConfig{
		WorkflowService: e.buildWorkflowServiceConfig(toolConfig, caller.GetToken()),
		MCPServers:      e.buildMCPServerConfigs(toolConfig, caller.GetToken()),
	})
	return nil
}

// buildWorkflowServiceConfig returns the address of the Duo Workflow Service, and the headers that authenticate the
// session with sessionToken to it.
func (e *endpoint) buildWorkflowServiceConfig(
	toolConfig *session.ClientToolConfig, sessionToken string,
) workflowServiceConfig {
	service := workflowServiceConfig{Headers: map[string]string{
		"authorization":                     "Bearer " + toolConfig.WorkflowToken,
		"x-gitlab-authentication-type":      "oidc",
		"x-gitlab-instance-id":              toolConfig.InstanceID,
		"x-gitlab-realm":                    identity.WorkflowRealm,
		"x-gitlab-oauth-token":              sessionToken,
		"x-gitlab-enabled-mcp-server-tools": strings.Join(text.ToStrings(toolConfig.Tools.Header), ","),
	}}
	if serviceURL := e.config.WorkflowServiceURL; serviceURL != nil {
		service.URI = serviceURL.Host
		service.Secure = serviceURL.Scheme == "https"
	}
	return service
}

// buildMCPServerConfigs returns the additional servers of toolConfig, and this endpoint under the key "gitlab". Only
// this endpoint receives sessionToken.
func (e *endpoint) buildMCPServerConfigs(
	toolConfig *session.ClientToolConfig, sessionToken string,
) map[string]mcpServerConfig {
	servers := map[string]mcpServerConfig{}
	for _, server := range toolConfig.Servers {
		servers[server.Key] = mcpServerConfig{URL: server.URL, PreApprovedTools: []tool.ServedName{}}
	}
	brokerHeaders := map[string]string{"Authorization": "Bearer " + sessionToken}
	if toolConfig.HasOptInToolset {
		brokerHeaders[toolsetsHeader] = allToolsets
	}
	servers["gitlab"] = mcpServerConfig{
		URL:              e.publicURL + "/api/v4/mcp",
		Headers:          brokerHeaders,
		Tools:            toolConfig.Tools.Tools,
		PreApprovedTools: toolConfig.Tools.PreApproved,
		Trusted:          true,
	}
	return servers
}
