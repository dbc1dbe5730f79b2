package directory

import (
	"context"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

// GetDeployment returns the configuration on which the remedy of a refusal depends.
func (v *View) GetDeployment() brokererrors.Deployment { return v.options.Deployment }

// findDisabledFlow returns the flow that request selects, if it is available in project and not enabled, or else nil.
func (v *View) findDisabledFlow(project *ResolvedProject, request *access.Request) *access.Flow {
	for _, setting := range project.Settings.ListFlows() {
		flow := v.GetFlow(setting.Consumer.FlowID)
		if !setting.IsEnabled && request.SelectsFlow(access.EnabledFlow{Consumer: setting.Consumer, Flow: flow}) {
			return flow
		}
	}
	return nil
}

// completeSessionRefusal adds the remedy to err, the refusal of a session that runs flowID in project. A session that
// ends stores the guidance, which therefore cannot wait for a transport to add the deployment.
func (v *View) completeSessionRefusal(err error, project *ResolvedProject, flowID int64) error {
	refusal := brokererrors.ToRefusal(err)
	if refusal.Reason == brokerv1.Reason_FLOW_NOT_FOUND {
		refusal = refusal.WithRemedy(project.Settings.GetEnableRemedy(v.GetFlow(flowID)))
	}
	return refusal.WithDeployment(v.options.Deployment)
}

// IsProjectUnserved reports whether GitLab shows the project that reference names to the requester of ctx, although v
// lacks it: the setup omits its top-level group, or the directory's token cannot read it. It is false if a lookup fails.
// The requester's own token decides, so the result reveals nothing about a project that is hidden from them.
func (v *View) IsProjectUnserved(ctx context.Context, reference string) bool {
	if !v.UsesGitLab() {
		return false
	}
	reference, err := v.NormalizeProjectReference(reference)
	if err != nil {
		return false
	}
	if isVisible, err := v.options.GitLab.IsVisibleToRequester(ctx, reference); err != nil || !isVisible {
		return false
	}
	_, found, err := v.FindProject(ctx, reference)
	return err == nil && !found
}
