package integration

import (
	"context"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/gateway/orbit/orbittest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// failCommits returns a step that makes each commit with an audit event of the project run the PL/pgSQL statements.
func failCommits(statements string) func(*remedyFixture) {
	return func(f *remedyFixture) {
		f.ExecSQL("CREATE OR REPLACE FUNCTION fail_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + statements +
			"; RETURN NULL; END $$")
		f.ExecSQL(fmt.Sprintf(`CREATE CONSTRAINT TRIGGER fail_commit_%[1]d AFTER INSERT ON audit_events INITIALLY DEFERRED
			FOR EACH ROW WHEN (NEW.project_id = %[1]d) EXECUTE FUNCTION fail_commit()`, f.id))
	}
}

func (f *remedyFixture) restoreCommits() { f.ExecSQL("DROP FUNCTION fail_commit CASCADE") }

// openWatch opens a stream of the session of f.run, which lasts until ctx ends.
func (f *remedyFixture) openWatch(ctx context.Context) *client.Refusal {
	return f.toRefusal(
		brokertest.DiscardResult(brokertest.OpenWatch(ctx, f.NewClient(f.token).Sessions, f.run.SessionID)),
	)
}

func listLimitRemedyCases() []remedyCase {
	const limited = brokerv1.Reason_RATE_LIMITED
	waitForRetry := actAsCaller(func(f *remedyFixture) { time.Sleep(f.refusal.RetryAfter) })
	return []remedyCase{
		{
			name: "starts", reason: limited, exhaustsLimit: true, remedy: waitForRetry,
			cause: runSteps(useReplicaWith("BROKER_STARTS_PER_MINUTE=30", "BROKER_ACTIVE_SESSIONS_PER_USER=1000"),
				useTokenOf("owner")),
		},
		{
			name: "lookups", reason: limited, variant: brokererrors.VariantGitLabLookups, requiresGitLab: true,
			cause: useReplicaWith("BROKER_GITLAB_LOOKUPS_PER_MINUTE=60"), exhaustsLimit: true, remedy: waitForRetry,
			call: func(f *remedyFixture) *client.Refusal {
				if f.refusal == nil { // each call before the refusal names a project that is not cached
					f.id += 10_000
					f.request.Project, f.request.ValidateOnly = fmt.Sprintf("%s/%d", f.group, f.id), true
					f.gitLab.PutProject(gitlabtest.Project{ID: f.id, Path: f.request.GetProject()})
				}
				return f.startSession()
			},
		},
		{
			name: "waits", reason: limited, variant: brokererrors.VariantTooManyWaits,
			cause:  runSteps((*remedyFixture).startRun, useReplicaWith("BROKER_MAX_WAITS_PER_CALLER=1"), holdWatch),
			call:   func(f *remedyFixture) *client.Refusal { return f.openWatch(f.Context()) },
			remedy: actAsCaller(func(f *remedyFixture) { f.closeWatch() }),
		},
		{
			name: "overloaded", reason: brokerv1.Reason_DEPENDENCY_UNAVAILABLE, variant: brokererrors.VariantOverloaded,
			cause: useReplicaWith("BROKER_MAX_REQUESTS=1"),
			call: func(f *remedyFixture) *client.Refusal {
				// An incomplete upload keeps the only request slot, unless the start takes the slot first.
				beginUpload(f.Broker, startProcedure, f.token, "Content-Length: 100")
				return f.startSession()
			},
			exhaustsLimit: true, remedy: actAsOperator((*remedyFixture).useSharedReplica),
		},
	}
}

// holdWatch opens a stream that lasts until f.closeWatch is called.
func holdWatch(f *remedyFixture) {
	ctx, cancel := context.WithCancel(f.Context())
	f.closeWatch = cancel
	require.Nil(f.T, f.openWatch(ctx))
}

func listOutcomeRemedyCases() []remedyCase {
	const unknown = brokerv1.Reason_OUTCOME_UNKNOWN
	disconnectAtCommit := failCommits("PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(10)")
	retryAfterOutage := actAsCaller((*remedyFixture).restoreCommits)
	return []remedyCase{
		{
			name: "cancel", reason: unknown, call: (*remedyFixture).cancelSession,
			cause: runSteps((*remedyFixture).startRun, disconnectAtCommit), remedy: retryAfterOutage,
		},
		{
			name: "answer", reason: unknown, variant: brokererrors.VariantNotIdempotent, call: (*remedyFixture).answerSession,
			cause:  runSteps((*remedyFixture).startRun, reportStatus(brokertest.StatusInputRequired), disconnectAtCommit),
			remedy: retryAfterOutage,
		},
		{
			name: "start", reason: unknown, variant: brokererrors.VariantStartWithoutRequestID,
			cause: disconnectAtCommit, remedy: retryAfterOutage,
		},
		{
			name: "start with a request ID", reason: unknown, variant: brokererrors.VariantStartWithRequestID,
			cause:  runSteps(disconnectAtCommit, func(f *remedyFixture) { f.request.RequestId = f.group }),
			remedy: retryAfterOutage,
		},
	}
}

func listAvailabilityRemedyCases() []remedyCase {
	const unavailable = brokerv1.Reason_DEPENDENCY_UNAVAILABLE
	restoreOrbit := actAsOperator(setOrbitFaults(orbittest.Faults{}))
	return append(append(listLimitRemedyCases(), listOutcomeRemedyCases()...), []remedyCase{
		{
			name: "Orbit is unreachable", reason: unavailable, call: (*remedyFixture).queryGraph,
			cause: setOrbitFaults(orbittest.Faults{InvalidResponse: true}), remedy: restoreOrbit,
		},
		{
			name: "Orbit fails", reason: unavailable, variant: brokererrors.VariantOrbitError,
			call: (*remedyFixture).queryGraph, cause: setOrbitFaults(orbittest.Faults{NoResult: true}), remedy: restoreOrbit,
		},
		{
			name: "token of the directory", reason: unavailable, variant: brokererrors.VariantMisconfigured,
			requiresGitLab: true, cause: useReplicaWith("BROKER_GITLAB_TOKEN=glpat-unknown-token-0123456789"),
			remedy: actAsOperator((*remedyFixture).useSharedReplica),
		},
		{
			name: "shutdown", reason: unavailable, variant: brokererrors.VariantShuttingDown,
			cause:  runSteps((*remedyFixture).startRun, useReplicaWith()),
			remedy: actAsCaller((*remedyFixture).useSharedReplica),
			call: func(f *remedyFixture) *client.Refusal {
				stream, err := brokertest.OpenWatch(f.Context(), f.NewClient(f.token).Sessions, f.run.SessionID)
				if err == nil && f.refusal == nil {
					f.Process.Terminate()
					_, err = stream.Receive()
				}
				return f.toRefusal(err)
			},
		},
		{
			name: "database error", reason: brokerv1.Reason_INTERNAL,
			cause: runSteps(useReplicaWith(), failCommits("RAISE EXCEPTION 'injected fault'")),
			remedy: actAsOperator(func(f *remedyFixture) {
				f.Process.WaitForStderr(f.refusal.Metadata["error_id"] + ".*injected fault")
				f.restoreCommits()
				f.Process.Kill()
				f.Process.Stderr = brokertest.OutputBuffer{} // an internal error in the log would fail the test
				f.useSharedReplica()
			}),
		},
	}...)
}
