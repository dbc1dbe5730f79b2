// Package integration tests the built broker, as real processes on a real Postgres server, through real clients.
package integration

import (
	"testing"

	"example.com/broker/integration/brokertest"
)

func TestMain(m *testing.M) { brokertest.RunTests(m) }
