package orbit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"connectrpc.com/connect/v2"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
)

// Health is the state that Orbit reports.
type Health struct {
	// Status is "healthy", "degraded", "unhealthy", "migrating" or "unknown".
	Status  string
	Version string
	// CommandCount is the number of commands that the broker can serve.
	CommandCount int
}

// CheckHealth requests Orbit's status and commands. It does not depend on RunDiscovery. Its error is written for an
// operator, and names the cause and the fix.
func (c *Client) CheckHealth(ctx context.Context) (Health, error) {
	response, err := c.callUnary(ctx, brokerSubject, c.service.GetClusterHealth, &orbitv1.GetClusterHealthRequest{})
	if err != nil {
		return Health{}, c.explainRPCError(err)
	}
	compiler := &commandCompiler{isReservedName: c.config.IsReservedName, logger: slog.New(slog.DiscardHandler)}
	commands, err := c.fetchCommands(ctx, compiler)
	if err != nil {
		return Health{}, c.explainRPCError(err)
	}
	cluster := response.GetStructured()
	return Health{
		Status:       formatClusterStatus(cluster.GetStatus()),
		Version:      cluster.GetVersion(),
		CommandCount: len(commands.Commands),
	}, nil
}

// formatClusterStatus returns the value of Health.Status for status.
func formatClusterStatus(status orbitv1.ClusterStatus) string {
	name, isDefined := orbitv1.ClusterStatus_name[int32(status)]
	if !isDefined || status == 0 {
		return "unknown"
	}
	return strings.ToLower(strings.TrimPrefix(name, "CLUSTER_STATUS_"))
}

// explainRPCError wraps err with Orbit's address and with what an operator should check.
func (c *Client) explainRPCError(err error) error {
	code := connect.CodeOf(err)
	var explanation string
	switch {
	case code == connect.CodeUnauthenticated:
		explanation = "rejected the broker's token; check that both have the same secret, and that their clocks agree"
	case code == connect.CodeDeadlineExceeded || errors.Is(err, context.DeadlineExceeded):
		explanation = "timed out; check its load and the network"
	case code == connect.CodeUnavailable:
		explanation = "is unreachable; check that it is running, and that the address has its gRPC port, " +
			"with https for TLS and http for cleartext"
	default:
		explanation = "returned no valid response; check that this is Orbit's gRPC port, and read Orbit's log"
	}
	return fmt.Errorf("the Orbit server at %s %s (%w)", c.config.Address.Redacted(), explanation, err)
}
