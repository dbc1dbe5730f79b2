package identity

import (
	"encoding/json"
	"strconv"
	"time"
	"uuid"

	"github.com/golang-jwt/jwt/v5"

	"example.com/broker/internal/tool"
)

const (
	// WorkflowRealm is the kind of GitLab instance that the broker reports to the Duo Workflow Service.
	WorkflowRealm = "self-managed"

	workflowAudience = "gitlab-duo-workflow-service"
	// workflowTokenLifetime is below the hour by which keyRetirementDelay exceeds keyPublicationLeadTime, so a token
	// expires before its key is deleted.
	workflowTokenLifetime = 55 * time.Minute
	workflowClockSkew     = 5 * time.Second
)

type workflowClaims struct {
	registeredClaims
	NotBefore int64    `json:"nbf"`
	Realm     string   `json:"gitlab_realm"`
	Scopes    []string `json:"scopes"`
	// Policies is a string that contains JSON, as in the tokens that GitLab issues.
	Policies      string `json:"tool_access_policies"`
	BindsWorkflow bool   `json:"binds_workflow"`
	WorkflowID    string `json:"workflow_id"`
}

// IssueWorkflowToken signs the token that sends the tool policies of sessionID to the Duo Workflow Service. It expires
// no later than notAfter. The broker itself never accepts this token.
func (s Signer) IssueWorkflowToken(
	instanceID string, sessionID int64, policies tool.Claim, notAfter time.Time,
) (string, error) {
	encodedPolicies, err := json.Marshal(policies)
	if err != nil {
		return "", err
	}
	now := time.Now()
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, &workflowClaims{
		Issuer:        s.publicURL,
		Audience:      workflowAudience,
		Subject:       instanceID,
		ID:            uuid.NewV4().String(),
		IssuedAt:      now.Unix(),
		ExpiresAt:     min(now.Add(workflowTokenLifetime).Unix(), notAfter.Unix()),
		NotBefore:     now.Add(-workflowClockSkew).Unix(),
		Realm:         WorkflowRealm,
		Scopes:        []string{"duo_agent_platform", "duo_chat"},
		Policies:      string(encodedPolicies),
		BindsWorkflow: true,
		WorkflowID:    strconv.FormatInt(sessionID, 10),
	})
	key := s.keySet.selectWorkflowKey(now)
	token.Header["kid"] = key.id + workflowKeyIDSuffix
	return token.SignedString(key.workflowKey)
}
