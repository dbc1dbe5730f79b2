package errors

import (
	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// availabilityReasons defines the reasons that concern rate limits, overload and failures.
var availabilityReasons = map[brokerv1.Reason]reasonDefinition{
	brokerv1.Reason_RATE_LIMITED: {
		code:            connect.CodeResourceExhausted,
		retryable:       true,
		failureVariants: []Variant{VariantGitLabLookups},
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"The limit of ${limit} ${calls} a minute is used up. Wait " +
					"${retry_after_seconds} s and try again."},
			VariantGitLabLookups: {FixedByCaller,
				"Your calls have used up the limit of ${limit} ${kind} lookups in GitLab a minute, so the broker " +
					"decided and changed nothing. Wait ${retry_after_seconds} s and try again."},
			VariantTooManyWaits: {FixedByCaller,
				"You have ${limit} streams and waits open on this replica, which " +
					"is the limit for one caller. Close one and try again."},
		},
	},
	brokerv1.Reason_DEPENDENCY_UNAVAILABLE: {
		code:      connect.CodeUnavailable,
		retryable: true,
		isFailure: true,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"The broker cannot reach ${dependency} just now, so it decided and " +
					"changed nothing. This says nothing about your permissions. Try again in a few seconds, and " +
					"tell an operator if it lasts."},
			VariantOrbitError: {FixedByOperator,
				orbitErrorGuidance},
			VariantMisconfigured: {FixedByOperator,
				"This replica of the broker is misconfigured, so it decided and changed nothing: ${problem}. This " +
					`says nothing about your permissions. Try again, and ask an operator to run "broker doctor".`},
			VariantOverloaded: {FixedByOperator,
				"This replica of the broker is too busy to take the call, so it " +
					"decided and changed nothing. Try again in a second; if it lasts, an operator can add " +
					"replicas."},
			VariantShuttingDown: {FixedByCaller,
				"This replica of the broker is shutting down. Call again: another " +
					"replica, or this one after its restart, will answer."},
		},
	},
	brokerv1.Reason_OUTCOME_UNKNOWN: {
		code:                 connect.CodeUnavailable,
		retryable:            true,
		isFailure:            true,
		nonRetryableVariants: []Variant{VariantNotIdempotent, VariantStartWithoutRequestID},
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"The broker sent this change to ${dependency} and got no reply, so " +
					"it may or may not have been made. A report, a claim or a cancel can be repeated; for " +
					"anything else, look at the result first."},
			VariantNotIdempotent: {FixedByCaller,
				"The broker sent this change to ${dependency} and got no reply, so " +
					"it may or may not have been made. Look at the result before you repeat it."},
			VariantStartWithoutRequestID: {FixedByCaller,
				"The broker got no reply from ${dependency}, so the session may or " +
					"may not have started. List your sessions before you start it again. A request id would have " +
					"made a retry safe."},
			VariantStartWithRequestID: {FixedByCaller,
				"The broker got no reply from ${dependency}, so the session may or " +
					"may not have started. Try again with the same request id: that returns the session, or " +
					"starts it once."},
		},
	},
	brokerv1.Reason_INTERNAL: {
		code:      connect.CodeInternal,
		isFailure: true,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"The broker failed in a way that it did not expect. Give an " +
					"operator the error id ${error_id}, which is in its log; trying again is unlikely to help."},
		},
	},
}
