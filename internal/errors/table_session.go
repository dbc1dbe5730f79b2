package errors

import (
	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// sessionReasons defines the reasons that concern the state of a session.
var sessionReasons = map[brokerv1.Reason]reasonDefinition{
	brokerv1.Reason_SESSION_LIMIT_REACHED: {
		code:      connect.CodeResourceExhausted,
		retryable: true,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"The user ${user} has reached the limit of ${limit} sessions that " +
					"have not ended. Cancel one or wait for one to end, then try again."},
		},
	},
	brokerv1.Reason_REQUEST_ID_REUSED: {
		code: connect.CodeAlreadyExists,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"This request id already started session ${session_id}, with " +
					"another project, flow or goal, and this call started nothing. Use a new request id for a " +
					"new session; trying again with this one will not help."},
		},
	},
	brokerv1.Reason_SESSION_NOT_FOUND: {
		code: connect.CodeNotFound,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"Session ${session_id} does not exist, or is not open to you. " +
					"Check the id against your list of sessions; trying again will not help."},
		},
	},
	brokerv1.Reason_SESSION_NOT_WAITING: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"Session ${session_id} is ${status} and waits for no answer, so " +
					"yours was not recorded. Get the session, and answer only when it asks."},
			VariantStaleQuestion: {FixedByCaller,
				"Session ${session_id} no longer asks what you answered, so your " +
					"answer was not recorded. Get the session, and answer what it asks now."},
		},
	},
	brokerv1.Reason_SESSION_ENDED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByNobody,
				"Session ${session_id} has ended as ${status}, and stays so. Start " +
					"a new session to do more; trying again will not help."},
			VariantRunEnded: {FixedByNobody,
				"This run of session ${session_id} has ended, and its token with " +
					"it. The next run gets a token of its own; trying again will not help."},
		},
	},
	brokerv1.Reason_SESSION_ALREADY_CLAIMED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByNobody,
				"Session ${session_id} is ${status}: its run was already claimed, " +
					"and a run can be claimed only once. Trying again helps only after an answer has queued the " +
					"next."},
		},
	},
	brokerv1.Reason_RUN_NOT_READY: {
		code:      connect.CodeUnavailable,
		retryable: true,
		isFailure: true,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"The broker has not yet recorded a pipeline for session " +
					"${session_id}, so it cannot tell whether this job is the right one. Try again in a second."},
			VariantHaltedRun: {FixedByOperator,
				"Session ${session_id} stays queued during the halt of ${halt} (reason: ${halt_reason}). ${Ask} lift " +
					"that halt${how}; this job can keep trying until then."},
		},
	},
}
