package integration

import (
	"net/http"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	brokererrors "example.com/broker/internal/errors"
)

// answerSession answers the session of f.run, without naming its question.
func (f *remedyFixture) answerSession() *client.Refusal {
	return f.toRefusal(f.SendAnswer(f.NewClient(f.token), f.run.SessionID, 0, "The first."))
}

func (f *remedyFixture) cancelSession() *client.Refusal {
	return f.toRefusal(f.CancelSession(f.NewClient(f.token), f.run.SessionID))
}

// newPipelineNotRecordedCase returns the case of a CI job that starts before GitLab's response reaches the broker.
func newPipelineNotRecordedCase() remedyCase {
	var responseReleased chan struct{}
	return remedyCase{
		name: "pipeline is not recorded", reason: brokerv1.Reason_RUN_NOT_READY, requiresGitLab: true,
		cause: func(f *remedyFixture) {
			responseReleased = make(chan struct{})
			f.T.Cleanup(func() { f.gitLab.Intercept(nil) })
			f.gitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if next.ServeHTTP(w, r); isPipelineCreation(r) {
					select {
					case <-responseReleased:
					case <-r.Context().Done():
					}
				}
			})
			useRunner("gitlab_ci")(f)
			f.startRun()
			fixture := brokertest.GitLabFixture{Broker: f.Broker, GitLab: f.gitLab}
			brokertest.WaitUntil(
				f.T,
				"the pipeline exists",
				func() bool { return len(fixture.ListPipelines(f.run.SessionID)) > 0 },
			)
			f.token = f.gitLab.SignIDToken(fixture.ListPipelines(f.run.SessionID)[0].ID, f.URL, nil)
		},
		call: (*remedyFixture).claimSession, remedy: actAsCaller(func(*remedyFixture) { close(responseReleased) }),
	}
}

func listSessionRemedyCases() []remedyCase {
	askQuestion := reportStatus(brokertest.StatusInputRequired)
	return []remedyCase{
		newPipelineNotRecordedCase(),
		{
			name:           "halted",
			reason:         brokerv1.Reason_RUN_NOT_READY,
			variant:        brokererrors.VariantHaltedRun,
			requiresGitLab: true,
			cause: runSteps(useRunner("gitlab_ci"), (*remedyFixture).startRun, func(f *remedyFixture) { f.useIDToken(f.URL) },
				runCommandAs("maintainer", "halt", "--project", "PROJECT")),
			call:   (*remedyFixture).claimSession,
			remedy: commandOfMaintainer,
		},
		{
			name: "start", reason: brokerv1.Reason_SESSION_LIMIT_REACHED,
			cause: func(f *remedyFixture) {
				useReplicaWith("BROKER_ACTIVE_SESSIONS_PER_USER=1")(f)
				f.token = f.GetToken("maintainer") // who has no session from another case
				response, err := f.NewClient(f.token).Sessions.StartSession(f.Context(), f.request)
				require.NoError(f.T, err)
				f.run.SessionID = response.GetSession().GetId()
			},
			remedy: actAsCaller(func(f *remedyFixture) { require.Nil(f.T, f.cancelSession()) }),
		},
		{
			name: "other goal", reason: brokerv1.Reason_REQUEST_ID_REUSED,
			cause: func(f *remedyFixture) {
				f.request.RequestId = f.group
				f.startRun()
				f.request.Goal = "Fix something else."
			},
			remedy: actAsCaller(func(f *remedyFixture) { f.request.RequestId += "-2" }),
		},
		{
			name: "wrong ID", reason: brokerv1.Reason_SESSION_NOT_FOUND, call: (*remedyFixture).readSession,
			cause:  runSteps((*remedyFixture).startRun, func(f *remedyFixture) { f.run.SessionID += 1000 }),
			remedy: actAsCaller(func(f *remedyFixture) { f.run.SessionID -= 1000 }),
		},
		{
			name: "running", reason: brokerv1.Reason_SESSION_NOT_WAITING,
			cause: (*remedyFixture).startRun, call: (*remedyFixture).answerSession, remedy: actAsCaller(askQuestion),
		},
		{
			name: "other question", reason: brokerv1.Reason_SESSION_NOT_WAITING, variant: brokererrors.VariantStaleQuestion,
			cause: runSteps((*remedyFixture).startRun, askQuestion), remedy: actAsCaller(func(*remedyFixture) {}),
			call: func(f *remedyFixture) *client.Refusal {
				pendingID := f.GetSession(f.run.SessionID).GetPending().GetId()
				if f.refusal == nil {
					pendingID++
				}
				return f.toRefusal(f.SendAnswer(f.NewClient(f.token), f.run.SessionID, pendingID, "The first."))
			},
		},
		{
			name: "finished", reason: brokerv1.Reason_SESSION_ENDED, call: authorizeRunToken(0), remedy: noRemedy,
			cause: runSteps((*remedyFixture).startRun, reportStatus(brokertest.StatusFinished)),
		},
		{
			name: "waiting", reason: brokerv1.Reason_SESSION_ENDED, variant: brokererrors.VariantRunEnded,
			cause: runSteps((*remedyFixture).startRun, askQuestion), call: authorizeRunToken(0), remedy: noRemedy,
		},
		{
			name: "running", reason: brokerv1.Reason_SESSION_ALREADY_CLAIMED,
			cause: (*remedyFixture).startRun, call: (*remedyFixture).claimSession, remedy: noRemedy,
		},
	}
}
