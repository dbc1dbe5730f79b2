package errors

import (
	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// validationReasons defines the reasons that concern invalid requests.
var validationReasons = map[brokerv1.Reason]reasonDefinition{
	brokerv1.Reason_INVALID_ARGUMENT: {
		code: connect.CodeInvalidArgument,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"Validation error: ${violations}. Correct the request and send it " +
					"again."},
			VariantInvalidSetup: {FixedByCaller,
				"The setup file is wrong, so nothing was applied. Correct it and " +
					"apply it again:\n${problems}"},
			VariantUnsafeSetup: {FixedByCaller,
				"The setup has changes that are probably mistakes, so nothing was applied. Correct it, or apply it " +
					"with --force if they are intended; --dry-run shows all changes:\n${hazards}"},
		},
	},
}
