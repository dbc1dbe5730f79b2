package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestClaimQueue_KeepsRunQueuedDuringHalt(t *testing.T) {
	t.Parallel()
	for name, haltFlags := range map[string][]string{"everything": nil, "subgroup": {"--group", "acme/web"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := brokertest.NewBroker(t)
			sessionID := broker.QueueSession("true")
			broker.RunCLI(brokertest.AdminToken, append([]string{"halt"}, haltFlags...)...).RequireSuccess()
			_, err := broker.ClaimSession("worker-service", sessionID)
			brokertest.RequireReason(t, err, brokerv1.Reason_HALTED)
			assert.Nil(t, claimNextRun(broker, "worker-service", 0).GetSession())
			assert.Equal(t, brokertest.StatusCreated, expireClaimTimeout(broker, sessionID, "25 hours").Status)

			// The long poll begins during the halt, and ends before the periodic read of every waiting worker.
			admin, resumeErrs := broker.NewAdminClient(), make(chan error, 1)
			time.AfterFunc(time.Second, func() {
				request := &brokerv1.ResumeRequest{}
				if haltFlags != nil {
					request.Group = haltFlags[1]
				}
				resumeErrs <- brokertest.DiscardResult(admin.Admin.Resume(t.Context(), request))
			})
			startTime := time.Now()
			assert.Equal(t, sessionID, claimNextRun(broker, "worker-service", 14).GetSession().GetId())
			assert.Less(t, time.Since(startTime), 14*time.Second, "the claim must precede the end of the long poll")
			require.NoError(t, <-resumeErrs)
		})
	}
}

func TestSendSessionInput_RefusesRunThatStartWouldRefuse(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusIdle, "Done."))
	broker.ApplySetup(
		brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: 1.0.0, command: [agent] }]"),
		brokertest.BuildShopSetup("", "version: 1.0.0, service_account: duo, runner: worker"),
	)

	err := broker.SendAnswer(broker.NewClientAs("developer"), run.SessionID, 0, "Continue.")

	brokertest.RequireReason(t, err, brokerv1.Reason_TOKEN_NOT_ALLOWED)
}

func TestStartSession_ReplaysNoTokenThatStartWouldRefuse(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	request := brokertest.NewStartRequest(brokertest.CallerFlow, "goal")
	request.RequestId = "request-1"
	_, err := broker.NewClientAs("developer").Sessions.StartSession(t.Context(), request)
	require.NoError(t, err)
	broker.ApplySetup(
		brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: 1.0.0, command: [agent] }]"),
		brokertest.BuildShopSetup("", "version: 1.0.0, service_account: duo, runner: worker"),
	)

	replayed, err := broker.NewClientAs("developer").Sessions.StartSession(t.Context(), request)

	require.NoError(t, err)
	assert.Nil(t, replayed.Credentials)
}

func TestClaimQueue_KeepsSupersededVersionAndUsesCurrentPath(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	sessionID := broker.QueueSession("true")
	broker.ApplySetup(`
flows: [{ id: 1, name: developer/v1, foundational: true, versions: [{ version: 2.0.0, command: [replaced] }] }]
projects:
  - { id: 7, path: acme/web/store, flows: [{ id: 773, flow: developer/v1, version: 2.0.0, service_account: duo }] }`)

	claimed, err := broker.ClaimSession("worker-service", sessionID)
	require.NoError(t, err)
	assert.Contains(t, claimed.String(), "DUO_WORKFLOW_GOAL")
	assert.Contains(t, claimed.GetSession().String(), "acme/web/store")
}

func TestClaimQueue_RefusesRunThatStartWouldRefuse(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]string{
		"runner changed": `projects: [{ id: 7, path: acme/web/shop,
  flows: [{ id: 773, flow: developer/v1, version: 1.0.0, service_account: duo, runner: caller }] }]`,
		"flows narrowed":     "services: [{ name: chat-service, can: [delegate], groups: [acme], flows: [triage] }]",
		"delegation removed": "services: [{ name: chat-service, can: [answer], groups: [acme] }]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := brokertest.NewBroker(t)
			request := brokertest.NewStartRequest(brokertest.WorkerFlow, "true")
			request.OnBehalfOf = "developer"
			started, err := broker.NewClientAs("chat-service").Sessions.StartSession(t.Context(), request)
			require.NoError(t, err)
			broker.ApplySetup(setup)
			_, err = broker.ClaimSession("worker-service", started.Session.Id)
			brokertest.RequireReason(t, err, brokerv1.Reason_TOKEN_NOT_ALLOWED)
		})
	}
}

func TestStartRateLimit_IgnoresServiceOfOtherGroup(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--starts-per-minute", "1")
	request := brokertest.NewStartRequest(brokertest.WorkerFlow, "true")
	request.OnBehalfOf = "developer"
	_, err := broker.NewClientAs("foreign-service").Sessions.StartSession(t.Context(), request)
	brokertest.RequireReason(t, err, brokerv1.Reason_PROJECT_NOT_FOUND)
	assert.Positive(t, broker.QueueSession("true"))
}

func TestClaimQueue_LimitsExchangesToLatest(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	sessionID := broker.QueueSession(`echo "$BROKER_INPUT_OMITTED $(grep -c question "$BROKER_INPUT_FILE")" \
		$(grep -m 1 question "$BROKER_INPUT_FILE")`)
	broker.ExecSQL(`INSERT INTO exchanges (session_id, token_id, status, question, tool)
		SELECT $1, '', 'idle', number::text, '' FROM generate_series(1, 201) AS number`, sessionID)
	broker.ExecSQL("UPDATE sessions SET answers = 201")
	broker.StartWorker()
	assert.Equal(t, `1 200 "question": "2",`, broker.WaitForStatus(sessionID, brokertest.StatusFinished).Message)
}
